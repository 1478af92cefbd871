"""A small convnet over raw bytes, after Kim (2014): patterns of a few bytes, pooled over the whole row."""

from collections.abc import Mapping
from typing import Any

from keirin.checks import whole
from keirin.families.net import NetFamily
from keirin.nets.blocks.patch_layout import CONTENT_SPACE, ContentSchema, n_patch_parameters
from keirin.plugins import ByteShape
from keirin.plugins.definition import Params

PATCHES_PER_KERNEL = 3


class ByteConvnetSchema(ContentSchema):
    blocks = whole(0, 24, load_default=1, doc="The residual convolutions, each over three patches.")


class ByteConvnet(NetFamily):
    takes = "bytes"
    schema = ByteConvnetSchema
    net = "keirin.families.byte_convnet.net:ByteConvnetNet"
    space: Mapping[str, Any] = {"blocks": [0, 1, 2], **CONTENT_SPACE}

    def training(self, params: Params) -> dict[str, Any]:
        return {"lr": 0.005, "batch_size": 32, "weight_decay": 0.05, "warmup": 0.1, "clip_norm": 1.0, "epochs": 8}

    def n_parameters(self, params: Params, shape: ByteShape) -> int:
        d = params["width"]
        of_blocks = params["blocks"] * (PATCHES_PER_KERNEL * d + 1) * d
        return n_patch_parameters(params, has_positions=False) + int(of_blocks + (2 * d + 1) * shape.d_out)
