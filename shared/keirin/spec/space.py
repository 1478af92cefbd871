"""A search space as a spec writes it, and the settings that each of its points stands for."""

import math
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from marshmallow import ValidationError, fields

from keirin.checks import AnyValue, input_error
from keirin.errors import InputError, quoted, suggest
from keirin.families import load_family
from keirin.plugins.definition import NO_FAMILY
from keirin.plugins.sampler import Choice, Point, Range
from keirin.spec.dimensions import Dimension, Each, parse_dimension
from keirin.spec.points import every_point, n_values
from keirin.spec.training_schema import TrainingSchema

Settings = dict[str, dict[str, Any]]  # `params` and `training`
Choose = Callable[[str, Choice | Range], float]


@dataclass(frozen=True)
class _Entry:
    section: str
    dimension: Dimension | Each
    when: Mapping[str, list[Any]]


class SearchSpace:
    def __init__(self, written: Mapping[str, Any], family: str) -> None:
        known = _known_keys(written, family)
        entries: dict[str, _Entry] = {}
        for section, key, given in _flattened(written, known):
            if key in entries:
                raise InputError.at(f"search.space.{key}", f"It is given twice: by itself and under {section}.")
            try:
                entries[key] = _entry(section, given, known[section][key])
            except ValidationError as error:
                raise input_error({"search": {"space": {key: error.messages}}}) from None
        if not entries:
            advice = "Give a parameter and its values." if family == NO_FAMILY else "Leave it out for the family's own."
            raise InputError.at("search.space", f"It is empty. {advice}")
        self._entries = {key: entries[key] for key in _in_order(entries)}

    def draw(self, choose: Choose) -> Point:
        point: Point = {}
        self._walk(lambda name, dimension: point.setdefault(name, _tidy(choose(name, dimension), dimension)))
        return point

    def settings(self, point: Point) -> Settings:
        return self._walk(lambda name, _: point[name])

    def dimensions(self, section: str | None = None) -> dict[str, Dimension]:
        """By key, whatever their conditions. A list is given by that of its items."""
        chosen = {key: entry.dimension for key, entry in self._entries.items() if section in (None, entry.section)}
        return {key: d.item if isinstance(d, Each) else d for key, d in chosen.items()}

    def n_points(self, *, most: int) -> int:
        """As many as `every_point` gives, or some number above `most`. Only what has conditions is walked through."""
        tied = {name for key, entry in self._entries.items() if entry.when for name in (key, *entry.when)}
        rest = copy(self)
        rest._entries = {key: entry for key, entry in self._entries.items() if key in tied}
        n_free = math.prod(_n_values(entry.dimension) for key, entry in self._entries.items() if key not in tied)
        return n_free * sum(1 for _ in islice(every_point(rest), most // n_free + 1))

    def _walk(self, choose: Choose) -> Settings:
        def value(name: str, dimension: Dimension | Each) -> Any:
            if isinstance(dimension, Each):
                length = value(f"{name}.length", dimension.length)
                return [value(f"{name}.{place}", dimension.item) for place in range(length)]
            if isinstance(dimension, Range):
                return choose(name, dimension)
            return dimension.values[int(choose(name, dimension)) if len(dimension.values) > 1 else 0]

        values: dict[str, Any] = {}
        settings: Settings = {"params": {}, "training": {}}
        for key, entry in self._entries.items():
            if all(other in values and values[other] in wanted for other, wanted in entry.when.items()):
                values[key] = settings[entry.section][key] = value(key, entry.dimension)
        return settings


def _n_values(dimension: Dimension | Each) -> int:
    if not isinstance(dimension, Each):
        return n_values(dimension)
    length = dimension.length
    lengths = length.values if isinstance(length, Choice) else range(int(length.low), int(length.high) + 1)
    return sum(int(n_values(dimension.item) ** n_items) for n_items in lengths)


def _known_keys(written: Mapping[str, Any], family: str) -> Mapping[str, Mapping[str, Any]]:
    """By section, each with its field."""
    if family != NO_FAMILY:
        return {"training": TrainingSchema().fields, "params": load_family(family).schema().fields}
    keys = [*written, *(written["params"] if isinstance(written.get("params"), Mapping) else ())]
    if unusable := [key for key in keys if not (isinstance(key, str) and key and key.isprintable())]:
        raise InputError.at("search.space", f"{quoted(unusable[0])} cannot name a parameter.")
    return {"params": dict.fromkeys(keys, AnyValue())}


def _flattened(written: Mapping[str, Any], known: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[str, str, Any]]:
    """A key may stand by itself, or under `params` or `training` as it does in a definition."""
    for key, given in written.items():
        if key in known and isinstance(given, Mapping):
            yield from _flattened(given, {key: known[key]})
        elif sections := [section for section, keys in known.items() if key in keys]:
            yield sections[-1], key, given
        else:
            choices = [name for keys in known.values() for name in keys]
            raise InputError.at("search.space", f"{quoted(key)} is no parameter or setting. {suggest(key, choices)}")


def _entry(section: str, given: Any, field: "fields.Field[Any]") -> _Entry:
    when = given.get("when", {}) if isinstance(given, Mapping) else {}
    if not isinstance(when, Mapping):
        raise ValidationError({"when": ["Expected a key and its values, such as {optimizer: sgd}."]})
    rest = {key: value for key, value in given.items() if key != "when"} if isinstance(given, Mapping) else given
    wanted = {key: values if isinstance(values, list) else [values] for key, values in when.items()}
    if not all(wanted.values()):
        raise ValidationError({"when": ["Give at least one value, or it would never apply."]})
    return _Entry(section, parse_dimension(rest, field), wanted)


def _in_order(entries: Mapping[str, _Entry]) -> list[str]:
    """Each after those that it depends on, and otherwise by name, so that the order of writing changes nothing."""
    for key, entry in entries.items():
        for other, wanted in entry.when.items():
            if other not in entries or not isinstance(offered := entries[other].dimension, Choice):
                raise InputError.at(f"search.space.{key}.when", f"{quoted(other)} is not a choice of this space.")
            if strays := [value for value in wanted if value not in offered.values]:
                advice = " Give a list of its lists, such as [[64, 64]]." if isinstance(offered.values[0], list) else ""
                problem = f"{other} is never {quoted(strays[0])} in this space.{advice}"
                raise InputError.at(f"search.space.{key}.when", problem)
    try:
        return list(TopologicalSorter({key: sorted(entries[key].when) for key in sorted(entries)}).static_order())
    except CycleError as error:
        raise InputError.at("search.space", f"The conditions of {error.args[1][0]} lead back to it.") from None


def _tidy(number: float, dimension: Dimension) -> float:
    """Within bounds, and with four digits, which a person can read and type again."""
    if isinstance(dimension, Choice):
        return min(max(math.floor(number + 0.5), 0), len(dimension.values) - 1)
    return min(max(round(number) if dimension.is_whole else float(f"{number:.4g}"), dimension.low), dimension.high)
