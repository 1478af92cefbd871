"""What the families that read raw bytes share: how many they read, and how those become patches.

Each byte is embedded together with the short runs of bytes that end at it, hashed into one table as in fastText
(Joulin et al., 2016). A convolution mixes neighbours, and a patch keeps the strongest responses of a few bytes.
"""

from marshmallow import fields

from keirin import limits
from keirin.checks import StrictSchema, number, whole
from keirin.plugins.definition import Params

N_BYTE_VALUES = 256
CONTENT_SPACE = {
    "width": [32, 64, 128],
    "ngrams": [3, 4, 5],
    "patch": [2, 4, 8],
    "dropout": [0.1, 0.2, 0.4],
    "lr": {"float": [0.001, 0.01], "log": True},
}


class ContentSchema(StrictSchema):
    max_bytes = whole(1, limits.CONTENT_BYTES, load_default=1024)
    column = fields.String(load_default=None)
    embedding = whole(1, 512, load_default=16)
    ngrams = whole(1, 8, load_default=4)
    buckets = whole(1, 2**20, load_default=16_384)
    kernel = whole(1, 16, load_default=5)
    patch = whole(1, 64, load_default=4)
    width = whole(1, 1024, load_default=64)
    dropout = number(least=0, below=1, load_default=0.2)


def n_patch_parameters(params: Params, *, has_positions: bool) -> int:
    n_embedded = N_BYTE_VALUES + params["buckets"] * (params["ngrams"] > 1) + params["max_bytes"] * has_positions
    return int(n_embedded * params["embedding"] + (params["embedding"] * params["kernel"] + 1) * params["width"])
