"""Checks a definition, as far as that can be done without seeing the dataset."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from marshmallow import ValidationError, fields, post_load

from keirin import limits, registry
from keirin.checks import StrictSchema, described, input_error, plain_text, registered, text
from keirin.errors import quoted
from keirin.families import load_family
from keirin.plugins import TableShape
from keirin.plugins.definition import DefinitionSpec, TrainingSpec
from keirin.portfolios import DEFAULT_FAMILY
from keirin.spec.training_schema import TrainingSchema

# What is too large even for this is refused at once. What only the real table makes too large fails alone.
_SMALLEST_TABLE = TableShape(
    bin_edges=((0.0, 1.0),), tree_edges=((0.0, 1.0),), medians=(0.0,), spreads=(1.0,), cardinalities=(), d_out=1
)


def usable_name(name: str) -> None:
    plain_text(name)
    if any(segment in ("", ".", "..") for segment in name.split("/")):
        raise ValidationError(f"{quoted(name)} cannot be part of a URL. Choose another name.")


def named(definitions: Iterable[DefinitionSpec], stem: str | None = None) -> tuple[DefinitionSpec, ...]:
    """One without a name is called after `stem` or its family, and its place."""
    result = tuple(
        replace(definition, name=definition.name or f"{stem or definition.family}-{place}")
        for place, definition in enumerate(definitions, start=1)
    )
    for name, count in Counter(definition.name for definition in result).most_common(1):
        if count > 1:
            raise ValidationError(f"{count} definitions are named {quoted(name)}.", "definitions")
    return result


class DefinitionSchema(StrictSchema):
    """One candidate in the race."""

    name = text(
        validate=usable_name,
        doc="Unique in the job. Left out, it is the family and the place, as in `mlp-1`. It seeds the "
        "definition, so another name gives other weights.",
    )
    family = text(
        load_default=DEFAULT_FAMILY["table"], validate=registered(registry.families), doc="The kind of model."
    )
    params = fields.Dict(load_default=dict, metadata=described("The family's parameters."))
    training = fields.Nested(TrainingSchema, metadata=described("Says how it trains."))
    heat = text(
        validate=plain_text,
        allow_none=True,
        doc="The name of a group. The policy compares a definition only with others of its heat, but all "
        "heats compete for the win.",
    )

    @post_load
    def _make(self, given: dict[str, Any], **_: Any) -> DefinitionSpec:
        family = load_family(given["family"])
        try:
            params = family.schema().load(given["params"])
        except ValidationError as error:
            raise ValidationError({"params": error.messages}) from None
        is_for_tables = family.takes == "table"  # others are counted once the data is known
        if is_for_tables and (count := family.n_parameters(params, _SMALLEST_TABLE)) > limits.PARAMETERS:
            raise ValidationError(f"At least {count:,} parameters, and the limit is {limits.PARAMETERS:,}.", "params")
        name, training, heat = given.get("name", ""), given.get("training", TrainingSpec()), given.get("heat")
        definition = DefinitionSpec(name=name, family=given["family"], params=params, training=training, heat=heat)
        family.check(definition)
        return definition


def with_defaults(definition: DefinitionSpec, given: Mapping[str, Any], *, has_max_epochs: bool) -> DefinitionSpec:
    """Lay the family's own training settings under those that are given."""
    defaults, left_out = load_family(definition.family).training_defaults(definition.params), {*given}
    if "optimizer" in given and given["optimizer"] != defaults.get("optimizer", TrainingSpec.optimizer):
        left_out |= {"lr", "weight_decay"}  # they mean something else to another optimiser
    if has_max_epochs:
        left_out.add("epochs")
    kept = {key: value for key, value in defaults.items() if key not in left_out}
    return replace(definition, training=replace(definition.training, **kept))


def load_definition(given: Mapping[str, Any], field: str) -> DefinitionSpec:
    """One that Keirin has put together from a space or a report. `field` is what errors call it."""
    try:
        return with_defaults(DefinitionSchema().load(given), given["training"], has_max_epochs=True)
    except ValidationError as error:
        raise input_error({field: error.messages}) from None
