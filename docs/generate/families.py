"""Each built-in family: the first paragraph of its module's docstring, its parameters and its training settings."""

import inspect
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from docs.generate.keys import keys_table
from docs.generate.markdown import listed, value
from keirin import registry
from keirin.families.base import BaseFamily
from keirin.families.layers import schema as layers

_DATA = {
    "table": "For tables",
    "images": "For images",
    "contents": "For texts, sounds and mixed tables",
    "text": "For texts",
    "audio": "For sounds",
    "bytes": "For raw bytes",
}


def blocks() -> Iterator[str]:
    yield "# Families"
    yield (
        "A definition names a family and gives its `params`. A family's own [training settings](job-spec.md#training)\n"
        "lie between the general defaults and what you give. Giving another `optimizer` drops a family's `lr` and\n"
        "`weight_decay`, and giving `max_epochs` drops its `epochs`. [Models](../guide/models.md) says how Keirin\n"
        "chooses among them, and what the numeric encodings are."
    )
    made = {name: registry.families.create(name) for name in registry.families.names()}
    for takes, heading in _DATA.items():
        yield f"## {heading}"
        for name, family in made.items():
            if isinstance(family, BaseFamily) and family.takes == takes:
                yield from _of_family(name, family)
    yield "## The layers of `layers`"
    for schema, names in groupby(
        sorted(layers._SCHEMAS, key=lambda n: layers._SCHEMAS[n].__name__), layers._SCHEMAS.get
    ):
        keys = {key: field.load_default or None for key, field in schema().fields.items() if key != "type"}
        yield f"### {listed(names)}"
        yield keys_table(schema(), keys, keys) or "These have no settings."


def _of_family(name: str, family: BaseFamily) -> Iterator[str]:
    defaults = family.schema().load({})
    yield f"### {name}"
    yield inspect.getdoc(inspect.getmodule(type(family))).partition("\n\n")[0]
    yield keys_table(family.schema(), {key: one for key, one in defaults.items() if key not in ("layers", "params")})
    if not family.is_net and "family" not in defaults:
        yield f"Of the training settings, it takes only {listed(family.training_keys)}."
    if family.losses:
        yield f"Its losses are {listed(family.losses)}."
    if own := family.training_defaults(defaults):
        yield f"Its own training settings are {_settings(own)}."
    if "frozen" in defaults:
        yield f"With `frozen: false`, they are {_settings(family.training_defaults(defaults | {'frozen': False}))}."


def _settings(training: dict[str, Any]) -> str:
    return listed(f"{key}: {value(setting).strip('`')}" for key, setting in training.items())
