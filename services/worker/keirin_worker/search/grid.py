"""Grid search: every point, in order. Optuna's sampler cannot take dimensions that depend on others."""

from collections.abc import Iterator, Sequence
from random import Random

from keirin.plugins.sampler import Point, Space, Trial
from keirin.spec.points import every_point
from keirin.spec.records import Search


class Grid:
    is_adaptive = False

    def __init__(self, settings: Search) -> None:
        pass

    def propose(self, space: Space, trials: Sequence[Trial], random: Random) -> Iterator[Point]:
        return every_point(space)
