"""A definition as a user writes it, and as a learner gets it: with every choice settled."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

Params = Mapping[str, Any]

NO_FAMILY = ""  # of a definition that a user's own code trains. Its params are all that it has


@dataclass(frozen=True, kw_only=True)
class TrainingSpec:
    """As a user writes it. The defaults stand here, once."""

    optimizer: str = "adamw"
    lr: float = 0.001
    batch_size: int = 256
    weight_decay: float = 0.0
    momentum: float = 0.0
    nesterov: bool = False
    dampening: float = 0.0
    schedule: str = "cosine"
    warmup: float = 0.0
    min_lr: float = 0.0
    step_size: int = 10
    gamma: float = 0.1
    clip_value: float | None = None
    clip_norm: float | None = None
    loss: str | None = None  # left out, it follows the task
    epochs: int | None = None  # left out, it follows race.max_epochs
    steps_per_epoch: int | None = None
    patience: int | None = None
    class_weights: str | None = None  # left out, it follows the metric and the classes
    crop: float = 0.0
    flip: bool = False
    cutout: float = 0.0
    shards: int = 1
    devices: int = 1


@dataclass(frozen=True, kw_only=True)
class Training(TrainingSpec):
    loss: str
    epochs: int  # that the schedule spans
    class_weights: str


@dataclass(frozen=True, kw_only=True)
class DefinitionSpec:
    name: str
    family: str
    params: Params
    training: TrainingSpec
    heat: str | None = None
    starts_from: str | None = None  # the member of the model in `start_from` whose weights it takes

    def settings(self) -> dict[str, Any]:
        """What a report, a model and the API say of it."""
        training = {} if self.family == NO_FAMILY else {**vars(self.training)}
        return {"name": self.name, "family": self.family, "params": self.params, "training": training}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """It checks no types, since a plugin's own training settings are stored as it gave them."""
        return cls(**{**stored, "training": cls.__annotations__["training"](**stored["training"])})


@dataclass(frozen=True, kw_only=True)
class Definition(DefinitionSpec):
    training: Training
    last_epoch: int  # the end of its schedule or of the race, whichever comes first
