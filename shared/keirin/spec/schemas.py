"""Checks a job spec, as far as that can be done without seeing the dataset."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from marshmallow import ValidationError, fields, post_load, pre_load, validate

from keirin import limits, registry
from keirin.errors import quoted
from keirin.families import traits, trees
from keirin.plugins import TableShape
from keirin.spec.checks import StrictSchema, choice, input_error, number, plain_text, registered, whole
from keirin.spec.records import Definition, JobSpec, Race, Training

# What is too large even for this is refused at once. What only the real table makes too large fails alone.
_SMALLEST_TABLE = TableShape(
    bin_edges=((0.0, 1.0),), tree_edges=((0.0, 1.0),), medians=(0.0,), spreads=(1.0,), cardinalities=(), d_out=1
)

# A setting, and the choices under which it has an effect. Anywhere else it would be ignored in silence.
_TRAINING_SCOPES = {
    "momentum": ("optimizer", ("sgd", "rmsprop")),
    "nesterov": ("optimizer", ("sgd",)),
    "dampening": ("optimizer", ("sgd",)),
    "min_lr": ("schedule", ("cosine", "linear")),
    "step_size": ("schedule", ("step",)),
    "gamma": ("schedule", ("step",)),
}


class _Share(fields.Float):
    """`false` switches it off, as 0 does."""

    def __init__(self, most: float, *, doc: str) -> None:
        problem = f"{{input}} is out of range: give a share of the side, from 0 to {most:g}."
        super().__init__(
            validate=validate.Range(0, most, error=problem),
            error_messages={"invalid": "Expected a share of the side, such as 0.125, or false."},
            metadata={"description": doc},
        )

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> float:
        return super()._deserialize(0 if value is False else value, *arguments, **options)


class TrainingSchema(StrictSchema):
    optimizer = choice(["adamw", "adam", "muon", "sgd", "rmsprop"])
    lr = number(above=0)
    batch_size = whole()
    weight_decay = number(least=0)
    momentum = number(least=0, below=1)
    nesterov = fields.Boolean()
    dampening = number(least=0, most=1)
    schedule = choice(["constant", "cosine", "linear", "step"])
    warmup = number(least=0, below=1, doc="The share of all steps over which the rate first rises to lr.")
    min_lr = number(least=0, doc="The floor of the cosine and linear schedules.")
    step_size = whole(doc="Epochs between two steps of the step schedule.")
    gamma = number(above=0, most=1, doc="What each step multiplies the learning rate by.")
    clip_value = number(above=0, allow_none=True)
    clip_norm = number(above=0, allow_none=True)
    loss = fields.String(validate=registered(registry.losses), allow_none=True)
    epochs = whole(1, limits.EPOCHS, allow_none=True, doc="What the schedule spans.")
    steps_per_epoch = whole(allow_none=True)
    patience = whole(allow_none=True, doc="Stop after this many epochs without a better score.")
    class_weights = choice(["none", "balanced"], allow_none=True)
    crop = _Share(0.5, doc="Images are shifted by up to this share of their side.")
    flip = fields.Boolean(metadata={"description": "Half of the images are mirrored, left to right."})
    cutout = _Share(1, doc="A hole with this share of their side is cut out of images.")
    shards = whole(1, limits.SHARDS, doc="Replicas that train on a share of the rows each, averaged every epoch.")
    devices = whole(1, limits.DEVICES, doc="Devices of one worker that share each batch.")

    @post_load
    def _make(self, given: dict[str, Any], **_: Any) -> Training:
        training, default = Training(**given), Training()
        for key, (owner, choices) in _TRAINING_SCOPES.items():
            chosen = getattr(training, owner)
            if getattr(training, key) != getattr(default, key) and chosen not in choices:
                raise ValidationError(f"Applies to {owner} {' or '.join(choices)}, not to {chosen}.", key)
        if training.nesterov and (training.momentum == 0 or training.dampening != 0):
            raise ValidationError("Needs a momentum above 0 and no dampening.", "nesterov")
        if training.min_lr > training.lr:
            raise ValidationError(f"{training.min_lr} is above lr, which is {training.lr}.", "min_lr")
        return training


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


def _with_defaults(definition: Definition, given: Mapping[str, Any], *, has_max_epochs: bool) -> Definition:
    """Lay the family's own training settings under those that are given."""
    defaults, left_out = traits.training_defaults(definition.family, definition.params), {*given}
    if "optimizer" in given and given["optimizer"] != defaults.get("optimizer", Training.optimizer):
        left_out |= {"lr", "weight_decay"}  # they mean something else to another optimiser
    if has_max_epochs:
        left_out.add("epochs")
    kept = {key: value for key, value in defaults.items() if key not in left_out}
    return replace(definition, training=replace(definition.training, **kept))


class RaceSchema(StrictSchema):
    policy = fields.String(validate=registered(registry.policies))
    eta = whole(2, 100, doc="halving: one in eta survives each rung.")
    min_epochs = whole(1, limits.EPOCHS, doc="halving: the first rung.")
    max_epochs = whole(1, limits.EPOCHS)
    epochs_per_chunk = whole(1, limits.EPOCHS, allow_none=True, doc="Never changes the result.")
    round_epochs = whole(1, limits.EPOCHS, doc="margin: epochs between decisions.")
    margin = number(least=0, allow_none=True, doc="margin: prune what trails the leader by more.")
    relative_margin = number(least=0, allow_none=True, doc="margin: as a share of the leader's score.")
    stop_at = number(allow_none=True, doc="The first definition to reach this score wins.")
    require_stop_at = fields.Boolean()

    @post_load
    def _make(self, given: dict[str, Any], **_: Any) -> Race:
        race = Race(**given)
        if race.min_epochs > race.max_epochs:
            raise ValidationError(f"{race.min_epochs} is above max_epochs, {race.max_epochs}.", "min_epochs")
        if race.margin is not None and race.relative_margin is not None:
            raise ValidationError("Give margin or relative_margin, not both.", "relative_margin")
        if race.require_stop_at and race.stop_at is None:
            raise ValidationError("Needs stop_at.", "require_stop_at")
        return race


class _ClassName(fields.String):
    """YAML and JSON turn a class spelled 1 or true into a number or a boolean."""

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> str:
        return super()._deserialize(str(value) if isinstance(value, int | float) else value, *arguments, **options)


class JobSpecSchema(StrictSchema):
    dataset = fields.String(required=True, validate=plain_text)
    metric = fields.String(validate=registered(registry.metrics), allow_none=True)
    positive = _ClassName(validate=plain_text, allow_none=True)
    seed = whole(0, 2**63 - 1)
    definitions = fields.List(
        fields.Nested(DefinitionSchema),
        allow_none=True,
        validate=[
            validate.Length(min=1, error="The list is empty. Add one, or leave the key out for the portfolio."),
            validate.Length(max=limits.DEFINITIONS),
        ],
    )
    families = fields.List(
        fields.String(validate=registered(registry.families)),
        allow_none=True,
        validate=validate.Length(1, 100, error="Name {min} to {max} families, or leave the key out."),
        metadata={"description": "Narrows the portfolio to these."},
    )
    start_from = fields.String(
        validate=plain_text, allow_none=True, metadata={"description": "A model whose weights training starts from."}
    )
    race = fields.Nested(RaceSchema)
    time = number(above=0, most=1e9, allow_none=True, doc="Seconds until the best so far is packed.")
    ensemble = fields.Boolean(metadata={"description": "Pack a weighted mix of the best definitions."})
    tune_threshold = fields.Boolean(allow_none=True, metadata={"description": "Choose classes so as to raise F1."})
    keep = whole(1, limits.DEFINITIONS, doc="How many definitions keep their weights after the race.")
    threads = whole(1, 256, doc="CPU threads for each chunk. Another count gives other last digits.")
    precision = choice(["fp32", "bf16"], allow_none=True)

    @pre_load
    def _count_first(self, given: Any, **_: Any) -> Any:
        listed = given.get("definitions") if isinstance(given, Mapping) else None
        if isinstance(listed, list) and len(listed) > limits.DEFINITIONS:
            raise ValidationError(f"{len(listed):,} were sent, and a job takes {limits.DEFINITIONS:,}.", "definitions")
        return given

    @post_load(pass_original=True)
    def _make(self, given: dict[str, Any], original: Mapping[str, Any], **_: Any) -> JobSpec:
        if given.get("families") and (other := next(filter(given.get, ("definitions", "start_from")), None)):
            raise ValidationError(f"It narrows the portfolio, which does not race beside {other}.", "families")
        if given.get("definitions"):
            has_max_epochs = "max_epochs" in original.get("race", {})
            filled = (
                _with_defaults(definition, written.get("training", {}), has_max_epochs=has_max_epochs)
                for definition, written in zip(given["definitions"], original["definitions"], strict=True)
            )
            named = tuple(
                replace(definition, name=definition.name or f"{definition.family}-{place}")
                for place, definition in enumerate(filled, start=1)
            )
            name, count = Counter(definition.name for definition in named).most_common(1)[0]
            if count > 1:
                raise ValidationError(f"{count} definitions are named {quoted(name)}.", "definitions")
            given["definitions"] = named
        return JobSpec(**given)


def load_spec(given: Mapping[str, Any]) -> JobSpec:
    try:
        spec: JobSpec = JobSpecSchema().load(given)
    except ValidationError as error:
        raise input_error(error.messages) from None
    return spec
