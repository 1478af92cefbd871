"""Regularised evolution (Real et al., 2019): the best of a few recent trials has one dimension changed.

Only the latest trials can be parents, so a lucky score dies out unless its children bear it out.
"""

from collections.abc import Iterator, Sequence
from random import Random

from keirin.plugins.sampler import Choice, Point, Range, Space, Trial
from keirin.spec.points import any_value, at_random, near
from keirin.spec.records import Search

_GENERATIONS_ALIVE = 3
_TOURNAMENT_SHARE = 1 / 3


class Evolution:
    is_adaptive = True

    def __init__(self, settings: Search) -> None:
        self._n_alive = max(_GENERATIONS_ALIVE * settings.batch, 12)

    def propose(self, space: Space, trials: Sequence[Trial], random: Random) -> Iterator[Point]:
        population = [trial for trial in trials if trial.best and trial.point][-self._n_alive :]
        while len(population) < 2:
            yield at_random(space, random)
        n_rivals = max(round(_TOURNAMENT_SHARE * len(population)), 2)
        while True:
            rivals = [population[int(random.random() * len(population))] for _ in range(n_rivals)]
            yield _mutated(space, max(rivals, key=lambda trial: trial.best[-1]).point, random)


def _mutated(space: Space, parent: Point, random: Random) -> Point:
    changed = sorted(parent)[int(random.random() * len(parent))]

    def choose(name: str, dimension: Choice | Range) -> float:
        if name not in parent:
            return any_value(dimension, random)
        return near(parent[name], dimension, random) if name == changed else parent[name]

    return space.draw(choose)
