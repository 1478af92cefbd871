"""A model's manifest.json: what the model is, how it scored, and which files make it whole."""

from typing import Any

from marshmallow import EXCLUDE, Schema, ValidationError, fields, validate

from keirin.checks import input_error
from keirin.data.options import FILE_KINDS, LARGEST_SIDE
from keirin.data.profile import TASKS
from keirin.errors import InputError

FORMAT = "keirin-model"
FORMAT_VERSION = 1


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


def load_manifest(document: Any) -> dict[str, Any]:
    if not is_manifest(document):
        raise InputError("manifest.json is not that of a Keirin model.")
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"its format version is {version}, and this Keirin reads up to {FORMAT_VERSION}. Upgrade.")
    try:
        manifest: dict[str, Any] = ManifestSchema(unknown=EXCLUDE).load(document)
    except ValidationError as error:
        raise InputError(f"manifest.json is damaged: {input_error(error.messages)}") from None
    for per_class in (manifest["leanings"], manifest["calibration"] and manifest["calibration"]["offsets"]):
        if per_class is not None and len(per_class) != len(manifest["classes"]):
            raise InputError("manifest.json is damaged: its calibration does not fit its classes.")
    return manifest
