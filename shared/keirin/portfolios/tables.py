"""The portfolio for a table: as many recipes as a budget holds, in an order that was learnt from recorded trials.

`python -m benchmarks.portfolio.learn` writes tables.json, and benchmarks/README.md describes the method.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import islice
from math import sqrt

import msgspec

from keirin.families import load_family
from keirin.plugins.definition import DefinitionSpec
from keirin.portfolios.recipes import Recipe, TableSize

LEARNT = files(__package__) / "tables.json"

_SECONDS_PER_ROOT_OF_ROWS = 0.08
_MORE_FOR_AN_ENSEMBLE = 3
_MOST_BOOSTED_CLASSES = 200  # a round grows a tree for each


def portfolio(
    size: TableSize, wanted: Sequence[str], *, ensemble: bool, time: float | None, needs_net: bool = False
) -> list[DefinitionSpec]:
    """Under a `time` these only open the race, and others from `line_up` follow."""
    # What is installed must not change a seed's winner.
    line = {name: one for name, one in line_up(size, wanted).items() if wanted or not one.needs_extra}
    seconds = budget(line, size) * (_MORE_FOR_AN_ENSEMBLE if ensemble else 1)
    chosen = within(line, size, seconds if time is None else min(seconds, time / 2))
    for family in wanted:  # each one races, whatever it costs
        chosen += list(line_up(size, [family]))[:1]
    if needs_net:
        chosen += [name for name, one in line.items() if load_family(one.family).is_net][:1]
    return [line[name].definition(name, size) for name in dict.fromkeys(chosen)]


def line_up(size: TableSize, wanted: Sequence[str] = ()) -> dict[str, Recipe]:
    """All that could race, from the one that adds the most for its cost. `wanted` narrows them to these families."""
    suited = {name: one for name, one in _learnt().items() if one.suits(size)}
    if wanted:
        return {name: one for name, one in suited.items() if one.family in wanted}
    return {name: one for name, one in suited.items() if size.n_outputs <= _MOST_BOOSTED_CLASSES or not one.is_boosted}


def budget(line: Mapping[str, Recipe], size: TableSize) -> float:
    """For those behind the first in line: what that one costs, and more for more rows. The workers never count."""
    return sum(first.seconds(size) for first in islice(line.values(), 1)) + _SECONDS_PER_ROOT_OF_ROWS * sqrt(
        size.n_rows
    )


def within(line: Mapping[str, Recipe], size: TableSize, seconds: float) -> list[str]:
    """The first in line, whatever it costs, and each later one for which enough of the seconds are left."""
    chosen = list(line)[:1]
    for name, recipe in islice(line.items(), 1, None):
        if recipe.seconds(size) <= seconds:
            chosen.append(name)
            seconds -= recipe.seconds(size)
    return chosen


@cache
def _learnt() -> dict[str, Recipe]:
    return msgspec.json.decode(LEARNT.read_bytes(), type=dict[str, Recipe])
