"""Ways through a search space that need no results: at random, every point in turn, and a step from a point."""

import math
from collections.abc import Iterator
from random import Random

from keirin.plugins.sampler import Choice, Point, Range, Space

_STEP = 0.2  # the spread of a step, as a share of the range


def any_value(dimension: Choice | Range, random: Random) -> float:
    if isinstance(dimension, Choice):
        return int(random.random() * len(dimension.values))  # random() is the one method whose stream is frozen
    return _at(dimension, random.random())


def at_random(space: Space, random: Random) -> Point:
    return space.draw(lambda _, dimension: any_value(dimension, random))


def every_point(space: Space) -> Iterator[Point]:
    """Counts like an odometer whose later wheels depend on the earlier ones. A range of floats gives its lowest."""
    wheels: list[list[int]] = []  # each one's position and size
    while True:
        turn = iter(range(1 << 30))

        def choose(_: str, dimension: Choice | Range, turn: Iterator[int] = turn) -> float:
            if (place := next(turn)) == len(wheels):
                wheels.append([0, n_values(dimension)])
            return wheels[place][0] + (0 if isinstance(dimension, Choice) else dimension.low)

        yield space.draw(choose)
        while wheels and wheels[-1][0] + 1 == wheels[-1][1]:
            wheels.pop()
        if not wheels:
            return
        wheels[-1][0] += 1


def near(value: float, dimension: Choice | Range, random: Random) -> float:
    """Another value, and a close one if the dimension has an order."""
    if isinstance(dimension, Choice) and not dimension.is_ordered:
        return (value + 1 + int(random.random() * (len(dimension.values) - 1))) % len(dimension.values)
    scale = Range(0, len(dimension.values) - 1, is_whole=True) if isinstance(dimension, Choice) else dimension
    low, high, at = (math.log(x) if scale.is_log else x for x in (*_edges(scale), value))
    share = (at - low) / (high - low) + _STEP * 2 * (random.random() + random.random() + random.random() - 1.5)
    moved = _at(scale, 1 - abs(1 - abs(share)))  # it bounces off the ends
    if scale.is_whole and round(moved) == value:
        return value + (1 if value == scale.low or (moved > value and value < scale.high) else -1)
    return moved


def _edges(dimension: Range) -> tuple[float, float]:
    """A whole number stands for all that round to it."""
    return dimension.low - dimension.is_whole / 2, dimension.high + dimension.is_whole / 2


def _at(dimension: Range, share: float) -> float:
    low, high = _edges(dimension)
    return float(low * (high / low) ** share if dimension.is_log else low + (high - low) * share)


def n_values(dimension: Choice | Range) -> int:
    if isinstance(dimension, Choice):
        return len(dimension.values)
    return int(dimension.high - dimension.low) + 1 if dimension.is_whole else 1
