"""The Perceiver (Jaegle et al., 2021): a few learned latents attend to the content, and then to each other.

So its cost grows only in step with the length. They attend to patches rather than to single bytes, which is
cheaper and learns from far fewer rows.
"""

from collections.abc import Mapping
from typing import Any

from marshmallow import ValidationError, validates_schema

from keirin.checks import whole
from keirin.families.net import NetFamily
from keirin.nets.blocks.patch_layout import CONTENT_SPACE, ContentSchema, n_patch_parameters
from keirin.plugins import ByteShape
from keirin.plugins.definition import Params


class PerceiverSchema(ContentSchema):
    latents = whole(1, 256, load_default=4, doc="The learnt vectors that attend to the patches.")
    heads = whole(1, 32, load_default=4, doc="The heads of attention. They must divide `width`.")
    blocks = whole(0, 24, load_default=1, doc="The blocks of self-attention that follow the cross-attention.")

    @validates_schema
    def _heads_divide_width(self, params: Params, **_: Any) -> None:
        if params["width"] % params["heads"]:
            problem = f"{params['heads']} does not divide the width, which is {params['width']}. Change either."
            raise ValidationError(problem, "heads")


class Perceiver(NetFamily):
    takes = "bytes"
    schema = PerceiverSchema
    net = "keirin.families.perceiver.net:PerceiverNet"
    space: Mapping[str, Any] = {"latents": [2, 4, 8], "blocks": [0, 1, 2], **CONTENT_SPACE}

    def training(self, params: Params) -> dict[str, Any]:
        return {"lr": 0.003, "batch_size": 32, "weight_decay": 0.05, "warmup": 0.1, "clip_norm": 1.0, "epochs": 6}

    def n_parameters(self, params: Params, shape: ByteShape) -> int:
        d = params["width"]
        of_blocks = (1 + params["blocks"]) * (8 * d + 11) * d
        of_rest = (params["latents"] + 4) * d + (d + 1) * shape.d_out
        return n_patch_parameters(params, has_positions=True) + int(of_blocks + of_rest)
