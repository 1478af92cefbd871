"""What the families that read raw bytes share: how many they read, and how those become patches.

Each byte is embedded together with the short runs of bytes that end at it, hashed into one table as in fastText
(Joulin et al., 2016). A convolution mixes neighbours, and a patch keeps the strongest responses of a few bytes.
"""

from keirin import limits
from keirin.checks import StrictSchema, text, whole
from keirin.nets.blocks.params import dropout_field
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
    max_bytes = whole(
        1, limits.CONTENT_BYTES, load_default=1024, doc="How many bytes are read. A licence header alone can fill 512."
    )
    column = text(load_default=None, doc="A table's text column. Left out, it is the first.")
    embedding = whole(1, 512, load_default=16, doc="The numbers that stand for each byte.")
    ngrams = whole(1, 8, load_default=4, doc="The longest run of bytes that is embedded. 1 embeds single bytes only.")
    buckets = whole(1, 2**20, load_default=16_384, doc="The rows in the table that the runs are hashed into.")
    kernel = whole(1, 16, load_default=5, doc="The bytes that the first convolution sees.")
    patch = whole(1, 64, load_default=4, doc="The bytes in a patch, which keeps their strongest responses.")
    width = whole(1, 1024, load_default=64, doc="The numbers that stand for each patch.")
    dropout = dropout_field(0.2)


def n_patch_parameters(params: Params, *, has_positions: bool) -> int:
    n_embedded = N_BYTE_VALUES + params["buckets"] * (params["ngrams"] > 1) + params["max_bytes"] * has_positions
    return int(n_embedded * params["embedding"] + (params["embedding"] * params["kernel"] + 1) * params["width"])
