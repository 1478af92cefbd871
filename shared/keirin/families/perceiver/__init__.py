"""The Perceiver (Jaegle et al., 2021): a few learned latents attend to all the bytes, and then to each other.

So its cost grows only in step with the length. One convolution first lets each byte see its neighbours, which
attention alone needs far more rows to learn.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from marshmallow import ValidationError, validates_schema

from keirin.families.content import N_BYTE_VALUES, ContentSchema
from keirin.plugins import ByteShape
from keirin.spec.checks import number, whole

if TYPE_CHECKING:
    from torch.nn import Module


class PerceiverSchema(ContentSchema):
    embedding = whole(1, 512, load_default=32)
    kernel = whole(1, 16, load_default=5)
    width = whole(2, 1024, load_default=64)
    latents = whole(1, 256, load_default=8)
    heads = whole(1, 32, load_default=4)
    blocks = whole(0, 24, load_default=1)
    dropout = number(least=0, below=1, load_default=0.1)

    @validates_schema
    def _heads_divide_width(self, params: Mapping[str, Any], **_: Any) -> None:
        if params["width"] % params["heads"]:
            problem = f"{params['heads']} does not divide the width, which is {params['width']}. Change either."
            raise ValidationError(problem, "heads")


class Perceiver:
    takes = "bytes"
    schema = PerceiverSchema

    def training(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return {"lr": 0.003, "batch_size": 32, "weight_decay": 0.05, "warmup": 0.1, "clip_norm": 1.0, "epochs": 9}

    def n_parameters(self, params: Mapping[str, Any], shape: ByteShape) -> int:
        d, d_byte = params["width"], params["embedding"]
        of_bytes = (N_BYTE_VALUES + params["max_bytes"]) * d_byte + (d_byte * params["kernel"] + 1) * d
        of_block = 8 * d * d + 11 * d
        return int(of_bytes + params["latents"] * d + (1 + params["blocks"]) * of_block + 2 * d + (d + 1) * shape.d_out)

    def build(self, params: Mapping[str, Any], shape: ByteShape) -> "Module":
        from keirin.families.perceiver.net import PerceiverNet

        return PerceiverNet(params, shape)
