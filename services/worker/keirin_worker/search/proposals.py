"""Draws definitions from a sampler: each valid, and none twice."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random

from keirin.plugins.definition import Definition
from keirin.plugins.sampler import Point, Sampler, Space, Trial
from keirin.spec.points import at_random, every_point

_MOST_MISSES = 30  # in a row, before an adaptive sampler gives way to chance
_MOST_RANDOM_MISSES = 200
_MOST_WALKED = 30_000


@dataclass(frozen=True)
class Proposal:
    point: Point
    definition: Definition


def identity(definition: Definition) -> str:
    return json.dumps([definition.family, definition.params, vars(definition.training)], sort_keys=True)


def fresh_points(
    sampler: Sampler, space: Space, trials: Sequence[Trial], random: Random, is_fresh: Callable[[Point], bool]
) -> Iterator[Point]:
    """If the sampler keeps repeating itself, chance goes on, and then a walk finds what is left of a small space."""
    proposed = sampler.propose(space, trials, random)
    sources = [
        (proposed, _MOST_MISSES if sampler.is_adaptive else _MOST_RANDOM_MISSES),
        (iter(lambda: at_random(space, random), None), _MOST_RANDOM_MISSES),
        (islice(every_point(space), _MOST_WALKED), _MOST_WALKED),
    ]
    for source, patience in sources:
        n_misses = 0
        for point in source:
            if is_fresh(point):
                n_misses = 0
                yield point
            elif (n_misses := n_misses + 1) >= patience:
                break


def proposals(
    sampler: Sampler,
    space: Space,
    trials: Sequence[Trial],
    random: Random,
    *,
    make: Callable[[Point], Definition | None],
    taken: set[str],
    tried: set[str],
) -> Iterator[Proposal]:
    """`make` gives None for a point that is refused. `taken` holds identities, and `tried` points as JSON."""
    made: list[Definition] = []

    def is_fresh(point: Point) -> bool:
        if (key := json.dumps(point, sort_keys=True)) in tried:
            return False
        tried.add(key)
        if (definition := make(point)) is None or identity(definition) in taken:
            return False
        taken.add(identity(definition))
        made.append(definition)
        return True

    return (Proposal(point, made.pop()) for point in fresh_points(sampler, space, trials, random, is_fresh))
