"""The job spec as frozen records. The defaults stand here, once."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self


@dataclass(frozen=True, kw_only=True)
class Training:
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
    loss: str | None = None  # None until the job is planned: it follows the task
    epochs: int | None = None  # None until the job is planned: it follows race.max_epochs
    steps_per_epoch: int | None = None
    patience: int | None = None
    class_weights: str | None = None  # None until the job is planned: it follows the metric and the classes
    crop: float = 0.0
    flip: bool = False
    cutout: float = 0.0
    shards: int = 1
    devices: int = 1


@dataclass(frozen=True, kw_only=True)
class Definition:
    name: str
    family: str
    params: Mapping[str, Any]
    training: Training
    heat: str | None = None
    starts_from: str | None = None  # the member of the model in `start_from` whose weights it takes

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "training": Training(**stored["training"])})


@dataclass(frozen=True, kw_only=True)
class Race:
    policy: str = "halving"
    eta: int = 3
    min_epochs: int = 1
    max_epochs: int = 27
    epochs_per_chunk: int | None = None
    round_epochs: int = 1
    margin: float | None = None
    relative_margin: float | None = None
    stop_at: float | None = None
    require_stop_at: bool = False


@dataclass(frozen=True, kw_only=True)
class JobSpec:
    dataset: str
    metric: str | None = None
    positive: str | None = None
    seed: int = 0
    definitions: tuple[Definition, ...] | None = None
    families: Sequence[str] | None = None  # that the portfolio is narrowed to
    start_from: str | None = None
    race: Race = field(default_factory=Race)
    time: float | None = None
    ensemble: bool = False
    tune_threshold: bool | None = None  # None until the job is planned: it follows the metric and the classes
    keep: int = 5
    threads: int = 1
    precision: str | None = None  # None until a worker takes the first chunk: it follows that worker's device

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a spec that was checked before it was stored."""
        listed = stored["definitions"]
        definitions = listed and tuple(Definition.from_json(definition) for definition in listed)
        return cls(**{**stored, "definitions": definitions, "race": Race(**stored["race"])})
