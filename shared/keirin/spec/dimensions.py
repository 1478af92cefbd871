"""Reads how one key of a search space varies, and checks its values against the key's own field."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from marshmallow import ValidationError, fields

from keirin.checks import LARGEST_WHOLE, AnyValue, number, whole
from keirin.errors import quoted, suggest
from keirin.plugins.sampler import Choice, Range

Dimension = Choice | Range

_KEYS = {"choice": (), "integer": ("log", "steps"), "float": ("log", "steps"), "each": ("length",)}
_MOST_VALUES = 1000


@dataclass(frozen=True)
class Each:
    """A list, such as a width for each layer."""

    item: Dimension
    length: Dimension


def parse_dimension(given: Any, field: "fields.Field[Any]") -> Dimension | Each:
    if not isinstance(given, Mapping) or "each" not in given:
        return _simple(given, field)
    _check_keys(given, "each")
    if not isinstance(field, fields.List | AnyValue):
        raise ValidationError("It is no list, so `each` does not apply.")
    if "length" not in given:
        raise ValidationError("`each` needs a `length`, such as 3 or [1, 2, 3].")
    item = field.inner if isinstance(field, fields.List) else field
    return Each(_simple(given["each"], item), _simple(given["length"], whole(0, 100)))


def _simple(given: Any, field: "fields.Field[Any]") -> Dimension:
    if not isinstance(given, Mapping):
        return _choice(given if isinstance(given, list) else [given], field)
    kind = next((key for key in given if key in _KEYS and key != "each"), None)
    if kind is None:
        raise ValidationError("Give a value, a list of choices, or one of choice, integer, float and each.")
    _check_keys(given, kind)
    if kind == "choice":
        return _choice(given[kind] if isinstance(given[kind], list) else [given[kind]], field)
    bounds = given[kind]
    if not isinstance(bounds, list) or len(bounds) != 2:
        raise ValidationError({kind: ["Expected the lowest and the highest value, such as [1, 10]."]})
    if kind == "float" and isinstance(field, fields.Integer):
        raise ValidationError("It takes whole numbers, so use `integer`.")
    low, high = (_loaded(whole(-LARGEST_WHOLE) if kind == "integer" else number(), bound) for bound in bounds)
    is_log = _loaded(fields.Boolean(), given.get("log", False))
    if low >= high or (is_log and low <= 0):
        raise ValidationError({kind: ["The lowest must be below the highest and, on a log scale, above 0."]})
    _choice([low, high], field)
    if "steps" not in given:
        return Range(low, high, is_whole=kind == "integer", is_log=is_log)
    n_gaps = _loaded(whole(2, _MOST_VALUES), given["steps"]) - 1
    spaced = (low * (high / low) ** (i / n_gaps) if is_log else low + (high - low) * i / n_gaps for i in range(n_gaps))
    return _choice([*(round(x) if kind == "integer" else max(float(f"{x:.4g}"), low) for x in spaced), high], field)


def _choice(values: list[Any], field: "fields.Field[Any]") -> Choice:
    if not 1 <= len(values) <= _MOST_VALUES:
        raise ValidationError(f"Give 1 to {_MOST_VALUES:,} choices.")
    if isinstance(field, fields.List) and not all(isinstance(value, list) for value in values):
        raise ValidationError("Its choices are lists, such as [[64], [64, 64]]. Or give `each` and `length`.")
    loaded = [_loaded(field, value) for value in values]
    return Choice(tuple(value for place, value in enumerate(loaded) if value not in loaded[:place]))


def _check_keys(given: Mapping[str, Any], kind: str) -> None:
    for key in given:
        if key not in (allowed := (kind, *_KEYS[kind])):
            raise ValidationError(f"{quoted(key)} has no place beside `{kind}`. {suggest(key, [*allowed, 'when'])}")


def _loaded(field: "fields.Field[Any]", value: Any) -> Any:
    return field.deserialize(value)
