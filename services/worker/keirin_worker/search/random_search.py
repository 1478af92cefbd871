"""Random search (Bergstra and Bengio, 2012)."""

from collections.abc import Iterator, Sequence
from random import Random

from keirin.plugins.sampler import Point, Space, Trial
from keirin.spec.points import at_random
from keirin.spec.records import Search


class RandomSearch:
    is_adaptive = False

    def __init__(self, settings: Search) -> None:
        pass

    def propose(self, space: Space, trials: Sequence[Trial], random: Random) -> Iterator[Point]:
        while True:
            yield at_random(space, random)
