"""The job spec as frozen records. The defaults stand here, once."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from msgspec import convert

from keirin.plugins.definition import DefinitionSpec

MEASURES = ("parameters", "size", "flops", "latency")
# The keys without which two stages' scores would not compare.
OF_THE_SCORES = (
    *("metric", "positive", "threshold", "tune_threshold", "smooth", "increasing", "decreasing"),
    *("objectives", "seed", "precision", "threads"),
)
# Defaults that a spec's hash does not cover.
_UNSAID = (
    *(("refit", True), ("smooth", None), ("code", None)),
    *(("threshold", None), ("increasing", ()), ("decreasing", ())),
    *(("name", None), ("tags", ()), ("priority", 0), ("webhook", None)),
)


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
class Code:
    """A user's own training function, which takes the place of a dataset and families."""

    function: str  # FILE.py:NAME or MODULE:NAME
    maximize: bool
    digest: str = ""  # of the zip that it came in

    @property
    def name(self) -> str:
        """What definitions without a name of their own are called after."""
        return self.function.rpartition(":")[2]


@dataclass(frozen=True, kw_only=True)
class JobSettings:
    """What a spec and its plan have in common."""

    dataset: str | None  # None with `code`
    code: Code | None = None
    metric: str | None = None
    positive: str | None = None
    seed: int = 0
    families: Sequence[str] | None = None  # that the portfolio is narrowed to
    start_from: str | None = None
    search: Search | None = None
    limits: Mapping[str, int | float] = field(default_factory=dict)
    objectives: tuple[str, ...] = ()
    evaluators: tuple[Evaluator, ...] = ()
    race: Race = field(default_factory=Race)
    time: float | None = None
    ensemble: bool = False
    refit: bool = True
    threshold: float | str | None = None  # as `ThresholdRule` parses it
    increasing: tuple[str, ...] = ()  # columns with which the prediction may only rise
    decreasing: tuple[str, ...] = ()
    tune_threshold: bool | None = None  # left out, it follows the metric and the classes
    smooth: bool | None = None  # left out, it follows the metric, the rows and who chose the definitions
    keep: int = 5
    debug: bool = False
    threads: int = 1
    precision: str | None = None  # left out, it follows the device that takes the first chunk

    @property
    def directions(self) -> dict[str, int]:
        return dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)

    @property
    def measures(self) -> list[str]:
        """What must be known of a definition before it trains, the cheapest first."""
        return [name for name in MEASURES if name in self.limits or name in self.objectives]


@dataclass(frozen=True, kw_only=True)
class JobSpec(JobSettings):
    definitions: tuple[DefinitionSpec, ...] | None = None
    from_report: FromReport | None = None
    stages: "tuple[JobSpec, ...]" = ()
    labels: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()
    # These never reach the plan, and so cannot change a result. The job's row has them as they are now.
    name: str | None = None
    tags: tuple[str, ...] = ()
    priority: int = 0
    webhook: str | None = None

    @property
    def may_refit(self) -> bool:
        """What limits, objectives and evaluators have measured must be what the user gets."""
        return self.stages[-1].may_refit if self.stages else self.refit and not (self.measures or self.evaluators)

    def to_json(self) -> dict[str, Any]:
        record = asdict(self, dict_factory=lambda items: dict(item for item in items if item not in _UNSAID))
        for definition in record["definitions"] or ():
            if not definition["starts_from"]:
                del definition["starts_from"]
        return record

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        definitions = stored["definitions"] and tuple(map(DefinitionSpec.from_json, stored["definitions"]))
        plain = convert({**stored, "definitions": None, "stages": ()}, cls)
        return replace(plain, definitions=definitions, stages=tuple(map(cls.from_json, stored["stages"])))

    @property
    def fills_time(self) -> bool:
        """Whether it is left to Keirin to choose what races within a `time`."""
        return self.time is not None and not (self.definitions or self.from_report or self.start_from)

    @property
    def only_evaluates(self) -> bool:
        """As a later stage, such a spec takes over the finalists of the one before, and trains nothing."""
        trains = self.definitions or self.search or self.from_report or self.families or self.start_from
        return bool(self.evaluators) and not trains
