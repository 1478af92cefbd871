"""Checks a definition's training settings."""

from typing import Any

from marshmallow import ValidationError, fields, post_load, validate

from keirin import limits, registry
from keirin.checks import StrictSchema, choice, described, flag, number, registered, text, whole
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
            metadata=described(doc),
        )

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> float:
        return super()._deserialize(0 if value is False else value, *arguments, **options)


class TrainingSchema(StrictSchema):
    """Says how a definition trains. A setting that its family, optimiser or schedule would ignore is refused."""

    optimizer = choice(
        ["adamw", "adam", "muon", "sgd", "rmsprop"],
        doc="Betas, alpha and epsilon are PyTorch's defaults. `muon` orthogonalises the steps of hidden "
        "layers, and is `adamw` for the rest.",
    )
    lr = number(above=0, doc="The learning rate.")
    batch_size = whole(doc="The rows in a step. A last batch of one row joins the batch before it.")
    weight_decay = number(least=0, doc="It is decoupled under `adamw` and `muon`, and otherwise added to the gradient.")
    momentum = number(least=0, below=1, doc="For `sgd` and `rmsprop`.")
    nesterov = flag(doc="For `sgd`, with momentum and no dampening.")
    dampening = number(least=0, most=1, doc="For `sgd`.")
    schedule = choice(
        ["constant", "cosine", "coslog4", "linear", "step"],
        doc="How the learning rate changes. `coslog4` rises from 0 and falls back four times, each time over "
        "twice as long.",
    )
    warmup = number(least=0, below=1, doc="The share of all steps over which the rate first rises to `lr`.")
    min_lr = number(least=0, doc="The floor of the `cosine` and `linear` schedules.")
    step_size = whole(doc="The epochs between two steps of the `step` schedule.")
    gamma = number(above=0, most=1, doc="What each of those steps multiplies the learning rate by.")
    clip_value = number(above=0, allow_none=True, doc="Clips each element of the gradient.")
    clip_norm = number(above=0, allow_none=True, doc="Clips the norm of the whole gradient, after `clip_value`.")
    loss = text(
        validate=registered(registry.losses),
        allow_none=True,
        doc="What training minimises. Left out, it is the usual one for the task and the family.",
    )
    epochs = whole(
        1,
        limits.EPOCHS,
        allow_none=True,
        doc="What the schedule spans. Training ends here or at `race.max_epochs`, whichever is earlier.",
    )
    steps_per_epoch = whole(
        allow_none=True,
        doc="Left out, an epoch is one pass over the rows. A shorter one leaves the rest of its pass to the next.",
    )
    patience = whole(allow_none=True, doc="Stops the definition after this many epochs without a better score.")
    class_weights = choice(
        ["none", "balanced"],
        allow_none=True,
        doc="`balanced` gives every class the same total weight. Left out, it is that for imbalanced classes "
        "under `f1`, `balanced_accuracy`, `mcc` or `recall`.",
    )
    crop = _Share(0.5, doc="Shifts each image by up to this share of its side. `false` switches it off.")
    flip = flag(doc="Mirrors half of the images, left to right. Switch it off for digits, letters and arrows.")
    cutout = _Share(1, doc="Fills a hole of this share of an image's side with the mean colour.")
    shards = whole(
        1,
        limits.SHARDS,
        doc="Copies of the net that train on a share of the rows each, on any workers, and are averaged after "
        "each epoch.",
    )
    devices = whole(
        1, limits.DEVICES, doc="Devices of one worker that share each batch, and sum their gradients after each step."
    )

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
