"""The record of a dataset."""

from marshmallow import Schema, fields

from keirin.checks import described, text
from keirin_api.schemas.common import ColumnSchema, OwnedSchema, text_or_null


class PartsSchema(Schema):
    """How many rows or files are in each part of the split."""

    train = fields.Integer(metadata=described("In each fold."))
    validation = fields.Integer(metadata=described("In all folds together."))
    test = fields.Integer()
    folds = fields.Integer()


class SkippedSchema(Schema):
    """A file that was left out."""

    file = fields.String()
    reason = fields.String()


class DatasetSchema(OwnedSchema):
    """A dataset never changes. The fields from `kind` on appear once it is ready."""

    status = text(doc="`preparing`, and then `ready` or `failed`.")
    name = text(doc="That of its file, unless it was renamed.")
    seed = fields.Integer(metadata=described("That of its split."))
    kind = text(doc="`table`, `images`, `audio` or `files`.")
    rows = fields.Integer(metadata=described("How many rows or files it has."))
    unlabelled = fields.Integer(metadata=described("How many of them have no label."))
    task = fields.String()
    label = fields.String()
    classes = fields.Dict(
        keys=fields.String(), values=fields.Integer(), metadata=described("How many rows or files each class has.")
    )
    columns = fields.List(fields.Nested(ColumnSchema))
    format = fields.Dict(
        metadata=described(
            "How it was saved: its `type`; for CSV its encoding, separator, header and decimal mark; for a "
            "workbook its `sheet`; for images their `width`, `height` and `channels`; and for files how many "
            "were `skipped`."
        )
    )
    weight = text_or_null("The column of row weights.")
    group = text_or_null("The column by whose groups it is split.")
    order_by = text_or_null("The column by whose order it is split.")
    parts = fields.Nested(
        PartsSchema, allow_none=True, metadata=described("Null while there are too few files to train on.")
    )
    warnings = fields.List(fields.String(), metadata=described("What was guessed or left out."))
    copies = fields.Integer(metadata=described("How many rows repeat an earlier one, and so stay in its part."))
    skipped = fields.List(fields.Nested(SkippedSchema), metadata=described("The first 1,000 files that were left out."))
    duplicates = fields.List(
        fields.List(fields.String()),
        metadata=described("The first 1,000 sets of identical files, with up to 20 names each."),
    )
