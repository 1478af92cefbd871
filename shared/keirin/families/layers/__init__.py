"""The user's own list of layers over images. Sizes are inferred, and the output layer is added at the end."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from keirin.families.layers.schema import LayersSchema
from keirin.families.layers.sizes import infer_sizes
from keirin.families.net import NetFamily
from keirin.plugins import ImageShape
from keirin.plugins.definition import Params

if TYPE_CHECKING:
    from torch.nn import Module


class Layers(NetFamily):
    takes = "images"
    schema = LayersSchema

    def training(self, params: Params) -> dict[str, Any]:
        return {"lr": 0.003, "batch_size": 64, "weight_decay": 0.05, "warmup": 0.1}

    def settle(self, params: Params, shape: ImageShape) -> Mapping[str, Any]:
        infer_sizes(params["layers"], shape)
        return params

    def n_parameters(self, params: Params, shape: ImageShape) -> int:
        return sum(layer.n_parameters for layer in infer_sizes(params["layers"], shape))

    def build(self, params: Params, shape: ImageShape) -> "Module":
        import torch

        from keirin.families.layers.net import LayersNet

        net: Module = LayersNet(params, shape).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return net
