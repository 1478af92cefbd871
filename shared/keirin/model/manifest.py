"""A model's manifest.json: what the model is, how it scored, and which files make it whole."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, ValidationError, convert

from keirin.data.options import LARGEST_SIDE
from keirin.data.profile import DataKind
from keirin.errors import InputError, printable
from keirin.plugins import ImageShape
from keirin.targets import Target, Task, target_of

FORMAT = "keirin-model"
FORMAT_VERSION = 2
NO_BETTER = "The model is not clearly better than the baseline, which ignores its input. Do not rely on it."
_LATER_KEYS = (
    "intervals",
    "beats_baseline",
    "threshold",
    "increasing",
    "decreasing",
    "importance",
    "made",
    "separator",
)

Scores = dict[str, float]
Side = Annotated[int, Meta(ge=1, le=LARGEST_SIDE)]
FileName = Annotated[str, Meta(pattern=r"\A[a-z0-9][a-z0-9_.-]*\Z")]


@dataclass(frozen=True, kw_only=True)
class Member:
    name: str
    epoch: int
    weight: float
    family: str
    params: Mapping[str, Any]
    training: Mapping[str, Any]
    weights: str  # this and the next are the names of files
    backbone: str | None = None  # the first, if it has several


@dataclass(frozen=True, kw_only=True)
class ImageSize:
    width: Side
    height: Side
    channels: Literal[1, 3]

    @classmethod
    def of(cls, shape: ImageShape) -> Self:
        return convert(shape, cls, from_attributes=True)


@dataclass(frozen=True, kw_only=True)
class Feature:
    name: str
    kind: str


@dataclass(frozen=True, kw_only=True)
class Calibration:
    temperature: Annotated[float, Meta(gt=0)]
    offsets: list[float]


@dataclass(frozen=True, kw_only=True)
class Threshold:
    rule: float | str  # as the spec has it
    probability: float  # of the positive class, above which it is chosen
    precision: float  # these two are on the validation rows
    recall: float
    shortfall: str | None = None  # a sentence, if the rule could not be met


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    name: str
    sha256: str | None  # of the file as it was sent. None if there were several, or the first release read it
    rows: int


@dataclass(frozen=True, kw_only=True)
class Origin:
    at: str  # ISO 8601, in UTC
    version: str  # of Keirin
    data: TrainingData


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    kind: DataKind
    image: ImageSize | None
    task: Task
    label: str
    columns: list[Feature]
    classes: list[str]
    text_classes: bool = False  # whether they stay text in Python, even if all are spelled as numbers
    positive: str | None
    separator: str | None = None  # between several labels
    metric: str
    seed: int
    members: Annotated[list[Member], Meta(min_length=1)]
    calibration: Calibration | None = None
    decision_weights: list[float] | None  # `leanings` in the file
    validation: Scores
    test: Scores = field(default_factory=dict)
    baseline: Scores = field(default_factory=dict)
    refit_rows: int | None = None  # that it was trained on again, after it had been validated
    test_is_before_refit: bool = False  # as it is unless the user gave the test rows
    intervals: dict[str, list[float]] = field(default_factory=dict)  # of `test`, or without one of `validation`
    beats_baseline: bool | None = None  # there, in `metric` and beyond chance
    threshold: Threshold | None = None
    increasing: list[str] = field(default_factory=list)
    decreasing: list[str] = field(default_factory=list)
    importance: dict[str, float] = field(default_factory=dict)  # how much `metric` worsens if a column is shuffled
    made: Origin | None = None
    files: dict[FileName, str] = field(default_factory=dict)  # the SHA-256 of each

    @property
    def has_backbone(self) -> bool:
        return any(member.backbone for member in self.members)

    @property
    def target(self) -> Target:
        return target_of(self.task, self.classes, self.positive, separator=self.separator)

    def as_winner(self) -> dict[str, Any]:
        """What a job says of it."""
        members = [{"name": member.name, "epoch": member.epoch, "weight": member.weight} for member in self.members]
        keys = ("validation", "test", "baseline", "refit_rows", "test_is_before_refit")
        scores = {key: getattr(self, key) for key in (*keys, "intervals", "beats_baseline")}
        scores["threshold"] = self.threshold and asdict(self.threshold)
        return {"name": self.members[0].name if len(members) == 1 else "ensemble", "members": members, **scores}

    def to_json(self) -> dict[str, Any]:
        stored = {"leanings" if key == "decision_weights" else key: value for key, value in asdict(self).items()}
        members = [{key: value for key, value in m.items() if value is not None} for m in stored["members"]]
        if self.refit_rows is None:
            del stored["refit_rows"], stored["test_is_before_refit"]
        if self.target.is_multilabel and self.decision_weights:
            stored["thresholds"] = dict(zip(self.classes, self.decision_weights, strict=False))
        left_out = {key for key in _LATER_KEYS if stored[key] in (None, [], {})}
        return {key: value for key, value in stored.items() if key not in left_out} | {"members": members}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return convert({**stored, "decision_weights": stored.get("leanings")}, cls, strict=False)


def is_manifest(document: Any) -> bool:
    return isinstance(document, dict) and document.get("format") == FORMAT


def load_manifest(document: Any) -> Manifest:
    if not is_manifest(document):
        raise InputError("manifest.json is not that of a Keirin model.")
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"its format version is {version}, and this Keirin reads up to {FORMAT_VERSION}. Upgrade.")
    try:
        manifest = Manifest.from_json(document)
    except ValidationError as error:
        raise InputError(f"manifest.json is damaged: {printable(str(error))}.") from None
    for per_class in (manifest.decision_weights, manifest.calibration.offsets if manifest.calibration else None):
        if per_class is not None and len(per_class) != len(manifest.classes):
            raise InputError("manifest.json is damaged: its calibration does not fit its classes.")
    return manifest
