"""What the families that read raw bytes are all told: where the bytes are, and how many to read."""

from marshmallow import fields

from keirin import limits
from keirin.spec.checks import StrictSchema, whole

N_BYTE_VALUES = 256


class ContentSchema(StrictSchema):
    max_bytes = whole(1, limits.CONTENT_BYTES, load_default=512)
    column = fields.String(load_default=None)
