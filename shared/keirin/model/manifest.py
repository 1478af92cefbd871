"""A model's manifest.json: what the model is, how it scored, and which files make it whole."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from marshmallow import EXCLUDE, Schema, ValidationError, fields, validate

from keirin.checks import input_error
from keirin.data.options import FILE_KINDS, LARGEST_SIDE
from keirin.errors import InputError
from keirin.plugins import ImageShape
from keirin.targets import TASKS, Target, Task, target_of

FORMAT = "keirin-model"
FORMAT_VERSION = 1


Scores = dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Member:
    name: str
    epoch: int
    weight: float
    family: str
    params: Mapping[str, Any]
    training: Mapping[str, Any]
    weights: str  # this and the next are the names of files
    backbone: str | None = None


@dataclass(frozen=True, kw_only=True)
class ImageSize:
    width: int
    height: int
    channels: int

    @classmethod
    def of(cls, shape: ImageShape) -> Self:
        return cls(width=shape.width, height=shape.height, channels=shape.channels)


@dataclass(frozen=True, kw_only=True)
class Feature:
    name: str
    kind: str


@dataclass(frozen=True, kw_only=True)
class Calibration:
    temperature: float
    offsets: list[float]


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    kind: str
    image: ImageSize | None
    task: Task
    label: str
    columns: list[Feature]
    classes: list[str]
    text_classes: bool = False  # whether they stay text in Python, even if all are spelled as numbers
    positive: str | None
    metric: str
    seed: int
    members: list[Member]
    calibration: Calibration | None
    decision_weights: list[float] | None  # `leanings` in the file
    validation: Scores
    test: Scores = field(default_factory=dict)
    baseline: Scores = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # the SHA-256 of each

    @property
    def target(self) -> Target:
        return target_of(self.task, self.classes, self.positive)

    def to_json(self) -> dict[str, Any]:
        stored = {"leanings" if key == "decision_weights" else key: value for key, value in asdict(self).items()}
        members = [{key: value for key, value in m.items() if value is not None} for m in stored["members"]]
        return stored | {"members": members}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild one that `load_manifest` has checked."""
        nested = {
            "image": stored["image"] and ImageSize(**stored["image"]),
            "columns": [Feature(**column) for column in stored["columns"]],
            "members": [Member(**member) for member in stored["members"]],
            "calibration": stored["calibration"] and Calibration(**stored["calibration"]),
            "decision_weights": stored["leanings"],
        }
        return cls(**{key: value for key, value in stored.items() if key != "leanings"} | nested)


def _scores() -> fields.Dict:
    return fields.Dict(keys=fields.String(), values=fields.Float(), required=True)


class _MemberSchema(Schema):
    name = fields.String(required=True)
    epoch = fields.Integer(required=True)
    weight = fields.Float(required=True)
    family = fields.String(required=True)
    params = fields.Dict(required=True)
    training = fields.Dict(required=True)
    weights = fields.String(required=True)
    backbone = fields.String()


class _ImageSchema(Schema):
    width = fields.Integer(required=True, validate=validate.Range(1, LARGEST_SIDE))
    height = fields.Integer(required=True, validate=validate.Range(1, LARGEST_SIDE))
    channels = fields.Integer(required=True, validate=validate.OneOf([1, 3]))


class _ColumnSchema(Schema):
    name = fields.String(required=True)
    kind = fields.String(required=True)


class _CalibrationSchema(Schema):
    temperature = fields.Float(required=True, validate=validate.Range(min=0, min_inclusive=False))
    offsets = fields.List(fields.Float(), required=True)


class ManifestSchema(Schema):
    format = fields.String(required=True)
    format_version = fields.Integer(required=True)
    kind = fields.String(required=True, validate=validate.OneOf(["table", *FILE_KINDS]))
    image = fields.Nested(_ImageSchema, required=True, allow_none=True)
    task = fields.String(required=True, validate=validate.OneOf(TASKS))
    label = fields.String(required=True)
    columns = fields.List(fields.Nested(_ColumnSchema), required=True)
    classes = fields.List(fields.String(), required=True)
    text_classes = fields.Boolean(load_default=False)
    positive = fields.String(required=True, allow_none=True)
    metric = fields.String(required=True)
    seed = fields.Integer(required=True)
    members = fields.List(fields.Nested(_MemberSchema, unknown=EXCLUDE), required=True, validate=validate.Length(min=1))
    calibration = fields.Nested(_CalibrationSchema, load_default=None, allow_none=True)
    leanings = fields.List(fields.Float(), load_default=None, allow_none=True)
    validation = _scores()
    test = _scores()
    baseline = _scores()
    files = fields.Dict(
        keys=fields.String(validate=validate.Regexp(r"\A[a-z0-9][a-z0-9_.-]*\Z")),
        values=fields.String(),
        required=True,
    )


def is_manifest(document: Any) -> bool:
    return isinstance(document, dict) and document.get("format") == FORMAT


def load_manifest(document: Any) -> Manifest:
    if not is_manifest(document):
        raise InputError("manifest.json is not that of a Keirin model.")
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"its format version is {version}, and this Keirin reads up to {FORMAT_VERSION}. Upgrade.")
    try:
        manifest = Manifest.from_json(ManifestSchema(unknown=EXCLUDE).load(document))
    except ValidationError as error:
        raise InputError(f"manifest.json is damaged: {input_error(error.messages)}") from None
    for per_class in (manifest.decision_weights, manifest.calibration.offsets if manifest.calibration else None):
        if per_class is not None and len(per_class) != len(manifest.classes):
            raise InputError("manifest.json is damaged: its calibration does not fit its classes.")
    return manifest
