"""The job spec as frozen records. The defaults stand here, once."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

MEASURES = ("parameters", "size", "flops", "latency")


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

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "starts_from" or value}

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
    validate_every: int = 1
    round_epochs: int = 1
    margin: float | None = None
    relative_margin: float | None = None
    stop_at: float | None = None
    require_stop_at: bool = False


# An earlier job's definitions, best first, each a name, family, params and training. Until the job is stored it may
# also be that job's id.
Report = Sequence[Mapping[str, Any]] | str


@dataclass(frozen=True, kw_only=True)
class Search:
    algorithm: str = "tpe"
    family: str | None = None  # still None once planned: it follows the leader
    space: Mapping[str, Any] | None = None
    count: int | None = None  # still None once planned: it follows `time`
    batch: int = 9
    interval: int = 3
    filter: str | None = None
    candidates: int | None = None  # still None once planned: it follows `time`
    affinity: Report | None = None


@dataclass(frozen=True, kw_only=True)
class FromReport:
    report: Report | None = None  # None: that of the stage before
    top: int = 3
    training: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Evaluator:
    runtime: str = "torch"
    queue: str = "train"
    wait: float = 600.0


@dataclass(frozen=True, kw_only=True)
class JobSpec:
    dataset: str
    metric: str | None = None
    positive: str | None = None
    seed: int = 0
    definitions: tuple[Definition, ...] | None = None
    families: Sequence[str] | None = None  # that the portfolio is narrowed to
    start_from: str | None = None
    search: Search | None = None
    from_report: FromReport | None = None
    limits: Mapping[str, float] = field(default_factory=dict)
    objectives: Sequence[str] = ()
    evaluators: tuple[Evaluator, ...] = ()
    stages: "tuple[JobSpec, ...]" = ()
    labels: Sequence[str] = ()
    datasets: Sequence[str] = ()
    race: Race = field(default_factory=Race)
    time: float | None = None
    ensemble: bool = False
    tune_threshold: bool | None = None  # None until the job is planned: it follows the metric and the classes
    keep: int = 5
    debug: bool = False
    threads: int = 1
    precision: str | None = None  # None until a worker takes the first chunk: it follows that worker's device

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"definitions": self.definitions and [d.to_json() for d in self.definitions]}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a spec that was checked before it was stored."""
        listed, search, from_report = (stored[key] for key in ("definitions", "search", "from_report"))
        nested = {
            "definitions": listed and tuple(Definition.from_json(definition) for definition in listed),
            "search": search and Search(**search),
            "from_report": from_report and FromReport(**from_report),
            "evaluators": tuple(Evaluator(**evaluator) for evaluator in stored["evaluators"]),
            "stages": tuple(cls.from_json(stage) for stage in stored["stages"]),
            "race": Race(**stored["race"]),
            **{key: tuple(stored[key]) for key in ("objectives", "labels", "datasets")},
        }
        return cls(**{**stored, **nested})

    @property
    def measures(self) -> list[str]:
        """What must be known of a definition before it trains, the cheapest first."""
        return [name for name in MEASURES if name in self.limits or name in self.objectives]

    @property
    def only_evaluates(self) -> bool:
        """As a later stage, such a spec takes over the finalists of the one before, and trains nothing."""
        trains = self.definitions or self.search or self.from_report or self.families or self.start_from
        return bool(self.evaluators) and not trains
