"""Checks a definition's training settings."""

from typing import Any

from marshmallow import ValidationError, fields, post_load, validate

from keirin import limits, registry
from keirin.checks import StrictSchema, choice, number, registered, whole
from keirin.plugins.definition import TrainingSpec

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
    schedule = choice(["constant", "cosine", "coslog4", "linear", "step"])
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
    def _make(self, given: dict[str, Any], **_: Any) -> TrainingSpec:
        training, default = TrainingSpec(**given), TrainingSpec()
        for key, (owner, choices) in _TRAINING_SCOPES.items():
            chosen = getattr(training, owner)
            if getattr(training, key) != getattr(default, key) and chosen not in choices:
                raise ValidationError(f"Applies to {owner} {' or '.join(choices)}, not to {chosen}.", key)
        if training.nesterov and (training.momentum == 0 or training.dampening != 0):
            raise ValidationError("Needs a momentum above 0 and no dampening.", "nesterov")
        if "lr" in given and training.min_lr > training.lr:  # a family may have its own
            raise ValidationError(f"{training.min_lr} is above lr, which is {training.lr}.", "min_lr")
        return training
