"""The portfolio for a table: as many recipes as a budget holds, in an order that was learnt from recorded trials.

`python -m benchmarks.portfolio.learn` writes tables.json, and docs/models.md describes the method.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

import msgspec

from keirin.plugins.definition import DefinitionSpec
from keirin.portfolios.recipes import Recipe, TableSize

LEARNT = files(__package__) / "tables.json"
YARDSTICK = "trees"  # the recipe in whose cost a budget is counted

_LEAST_SECONDS, _YARDSTICKS = 1.0, 8.0
_MORE_FOR_AN_ENSEMBLE = 3


def portfolio(size: TableSize, wanted: Sequence[str], *, ensemble: bool, time: float | None) -> list[DefinitionSpec]:
    """Under a `time` these only open the race, and others from `line_up` follow."""
    seconds = budget(_learnt()[YARDSTICK], size) * (_MORE_FOR_AN_ENSEMBLE if ensemble else 1)
    line = line_up(size, wanted)
    chosen = within(line, size, seconds if time is None else min(seconds, time / 2))
    for family in wanted:  # each one races, whatever it costs
        chosen += list(line_up(size, [family]))[:1]
    return [line[name].definition(name, size) for name in dict.fromkeys(chosen)]


def line_up(size: TableSize, wanted: Sequence[str] = ()) -> dict[str, Recipe]:
    """All that could race, from the one that adds the most for its cost. `wanted` narrows them to these families."""
    return {name: one for name, one in _learnt().items() if one.suits(size) and (not wanted or one.family in wanted)}


def budget(yardstick: Recipe, size: TableSize) -> float:
    """In the seconds of `Recipe.seconds`. It follows the data alone, never the workers."""
    return _LEAST_SECONDS + _YARDSTICKS * yardstick.seconds(size)


def within(line: Mapping[str, Recipe], size: TableSize, seconds: float) -> list[str]:
    """The first in line, and each later one for which enough seconds are left."""
    chosen: list[str] = []
    for name, recipe in line.items():
        if not chosen or recipe.seconds(size) <= seconds:
            chosen.append(name)
            seconds -= recipe.seconds(size)
    return chosen


@cache
def _learnt() -> dict[str, Recipe]:
    return msgspec.json.decode(LEARNT.read_bytes(), type=dict[str, Recipe])
