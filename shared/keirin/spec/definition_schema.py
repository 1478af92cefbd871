"""Checks a definition, as far as that can be done without seeing the dataset."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from marshmallow import ValidationError, fields, post_load

from keirin import limits, registry
from keirin.checks import StrictSchema, input_error, plain_text, registered
from keirin.errors import quoted
from keirin.families import traits, trees
from keirin.plugins import TableShape
from keirin.spec.records import Definition, Training
from keirin.spec.training_schema import TrainingSchema

# What is too large even for this is refused at once. What only the real table makes too large fails alone.
_SMALLEST_TABLE = TableShape(
    bin_edges=((0.0, 1.0),), tree_edges=((0.0, 1.0),), medians=(0.0,), spreads=(1.0,), cardinalities=(), d_out=1
)


class DefinitionSchema(StrictSchema):
    name = fields.String(validate=plain_text, metadata={"description": "Left out: family and place."})
    family = fields.String(load_default="mlp", validate=registered(registry.families))
    params = fields.Dict(load_default=dict)
    training = fields.Nested(TrainingSchema)
    heat = fields.String(validate=plain_text, allow_none=True, metadata={"description": "Whom it is pruned against."})

    @post_load
    def _make(self, given: dict[str, Any], **_: Any) -> Definition:
        family = registry.families.create(given["family"])
        try:
            params = family.schema().load(given["params"])
        except ValidationError as error:
            raise ValidationError({"params": error.messages}) from None
        is_for_tables = traits.takes(given["family"]) == "table"  # others are counted once the data is known
        if is_for_tables and (count := family.n_parameters(params, _SMALLEST_TABLE)) > limits.PARAMETERS:
            raise ValidationError(f"At least {count:,} parameters, and the limit is {limits.PARAMETERS:,}.", "params")
        name = given.get("name", "")
        if name and any(segment in ("", ".", "..") for segment in name.split("/")):
            raise ValidationError(f"{quoted(name)} cannot be part of a URL. Choose another name.", "name")
        training = given.get("training", Training())
        if given["family"] == trees.NAME:
            _check_for_trees(training)
        _check_for_images(given["family"], params, training)
        return Definition(name=name, family=given["family"], params=params, training=training, heat=given.get("heat"))


def _check_for_trees(training: Training) -> None:
    for key, default in vars(Training()).items():
        if key not in trees.TRAINING_KEYS and getattr(training, key) != default:
            advice = " Their rate is params.learning_rate." if key == "lr" else ""
            raise ValidationError({"training": {key: [f"Applies to nets, not to trees.{advice}"]}})
    if training.loss not in (None, *trees.OBJECTIVES):
        raise ValidationError({"training": {"loss": [f"Trees take only {', '.join(trees.OBJECTIVES)}."]}})


def _check_for_images(family: str, params: Mapping[str, Any], training: Training) -> None:
    is_frozen = traits.is_frozen(family, params)
    for key in ("crop", "flip", "cutout"):
        if getattr(training, key) and not traits.sees_pixels(family, params):
            why = "A frozen backbone sees each image only once." if is_frozen else f"{family} takes no images."
            raise ValidationError({"training": {key: [f"Nothing is augmented here. {why}"]}})
    if is_frozen and training.devices > 1:
        raise ValidationError({"training": {"devices": ["A frozen backbone's head trains on one device."]}})


def with_defaults(definition: Definition, given: Mapping[str, Any], *, has_max_epochs: bool) -> Definition:
    """Lay the family's own training settings under those that are given."""
    defaults, left_out = traits.training_defaults(definition.family, definition.params), {*given}
    if "optimizer" in given and given["optimizer"] != defaults.get("optimizer", Training.optimizer):
        left_out |= {"lr", "weight_decay"}  # they mean something else to another optimiser
    if has_max_epochs:
        left_out.add("epochs")
    kept = {key: value for key, value in defaults.items() if key not in left_out}
    return replace(definition, training=replace(definition.training, **kept))


def load_definition(given: Mapping[str, Any], field: str) -> Definition:
    """One that Keirin has put together from a space or a report. `field` is what errors call it."""
    try:
        return with_defaults(DefinitionSchema().load(given), given["training"], has_max_epochs=True)
    except ValidationError as error:
        raise input_error({field: error.messages}) from None
