"""A small convnet over raw bytes, after Kim (2014): patterns of a few bytes, pooled over the whole row."""

from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from marshmallow import fields, validate

from keirin.families.content import N_BYTE_VALUES, ContentSchema
from keirin.plugins import ByteShape
from keirin.spec.checks import number, whole

if TYPE_CHECKING:
    from torch.nn import Module


class ByteConvnetSchema(ContentSchema):
    embedding = whole(1, 512, load_default=16)
    channels = fields.List(
        whole(1, 2048),
        load_default=lambda: [64, 64],
        validate=validate.Length(1, 8, error="List {min} to {max} convolutions."),
    )
    kernel = whole(1, 16, load_default=5)
    dropout = number(least=0, below=1, load_default=0.1)


class ByteConvnet:
    takes = "bytes"
    schema = ByteConvnetSchema

    def training(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return {"lr": 0.003, "batch_size": 32, "weight_decay": 0.05, "warmup": 0.1, "clip_norm": 1.0, "epochs": 9}

    def n_parameters(self, params: Mapping[str, Any], shape: ByteShape) -> int:
        sizes = [params["embedding"], *params["channels"]]
        of_convs = sum((d_in * params["kernel"] + 1) * d_out for d_in, d_out in pairwise(sizes))
        return int(N_BYTE_VALUES * sizes[0] + of_convs + (2 * sizes[-1] + 1) * shape.d_out)

    def build(self, params: Mapping[str, Any], shape: ByteShape) -> "Module":
        from keirin.families.byte_convnet.net import ByteConvnetNet

        return ByteConvnetNet(params, shape)
