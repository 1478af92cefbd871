"""The record of a model."""

from marshmallow import fields

from keirin.checks import described, text
from keirin_api.schemas.common import ColumnSchema, OwnedSchema, ScoredSchema, text_or_null


class ModelSchema(ScoredSchema, OwnedSchema):
    """All but `id`, `status`, `created_at`, `error`, `name`, `aliases` and `job` appear once it is ready."""

    status = text(doc="`packing` while it is being made, and then `ready` or `failed`.")
    name = text_or_null("At first, that of its job.")
    aliases = fields.List(fields.String())
    job = text_or_null("The job that made it. It is null if the model was imported, or the job is deleted.")
    kind = text(doc="What it takes: `table`, `images`, `audio` or `files`.")
    image = fields.Dict(
        keys=fields.String(),
        values=fields.Integer(),
        allow_none=True,
        metadata=described("The images' `width`, `height` and `channels`."),
    )
    task = fields.String()
    label = fields.String()
    columns = fields.List(fields.Nested(ColumnSchema), metadata=described("Those that it reads."))
    classes = fields.List(fields.String())
    positive = text_or_null()
    separator = text(doc="What stands between the labels of a row that has several.")
    thresholds = fields.Dict(
        keys=fields.String(),
        values=fields.Float(),
        metadata=described("The probability above which each of those is predicted."),
    )
    metric = text(doc="What chose it.")
    increasing = fields.List(fields.String(), metadata=described("The columns with which its prediction only rises."))
    decreasing = fields.List(fields.String(), metadata=described("Those with which it only falls."))
    made = fields.Dict(
        metadata=described(
            "The time `at` which it was made, Keirin's `version`, and the `name`, `sha256` and `rows` of its "
            "`data`. A model of format 1 lacks it."
        )
    )
    format_version = fields.Integer(metadata=described("That of its files."))
