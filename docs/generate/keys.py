"""A table of a marshmallow schema's keys."""

from collections.abc import Iterable, Mapping
from typing import Any

from marshmallow import Schema, fields, validate

from docs.generate.markdown import listed, table, value
from keirin.checks import LARGEST_WHOLE

_KINDS = {fields.Boolean: "true or false", fields.List: "a list", fields.Dict: "keys", fields.Nested: "keys"}


def keys_table(schema: Schema, defaults: Mapping[str, Any], only: Iterable[str] | None = None) -> str:
    chosen = {name: schema.fields[name] for name in (schema.fields if only is None else only)}
    rows = [
        [f"`{name}`", "required" if field.required else value(defaults.get(name)), _takes(field), _meaning(field)]
        for name, field in chosen.items()
    ]
    return table(["key", "default", "takes", "meaning"], rows)


def _meaning(field: fields.Field) -> str:
    return field.metadata["description"]  # every key must have one


def _takes(field: fields.Field) -> str:
    if "enum" in field.metadata:
        return listed(field.metadata["enum"])
    for check in field.validators:
        if isinstance(check, validate.Range) and check.min is not None:
            return _range(check)
    return next((words for kind, words in _KINDS.items() if isinstance(field, kind)), "")


def _range(check: validate.Range) -> str:
    least = f"{check.min:,}" if check.min_inclusive else f"above {check.min:,}"
    if check.max is None or check.max >= min(LARGEST_WHOLE, 1e9):
        return f"{least} or more" if check.min_inclusive else least
    return f"{least} to {'' if check.max_inclusive else 'below '}{check.max:,}".removesuffix(".0")
