"""A backbone and its head as ONNX nodes. The exporter cannot resize with antialiasing, so that is done beforehand."""

from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor, nn

from keirin.backbones.heads import FineTuned, Head
from keirin.backbones.image import ImageBackbone
from keirin.families.pretrained.running import stored_backbone
from keirin.learning.context import MemberContext
from keirin.learning.onnx_graph import Graph
from keirin.nets.tracing import loaded_net, traced
from keirin.plugins import ImageShape
from keirin.plugins.definition import Params
from keirin.plugins.learner import Arrays


class _ForOneSize(nn.Module):
    """It changes the backbone, which then serves no other size."""

    def __init__(self, backbone: ImageBackbone, shape: ImageShape) -> None:
        super().__init__()
        self.backbone, size = backbone, backbone.size_for(shape.height, shape.width)
        resize = partial(nn.functional.interpolate, mode="bicubic")
        antialias = size[0] < shape.height or size[1] < shape.width
        self._down, self._across = (
            resize(torch.eye(before)[None, None], (before, after), antialias=antialias)[0, 0]
            for before, after in zip((shape.height, shape.width), size, strict=True)
        )
        vars(backbone)["size_for"] = lambda *_: size
        embeddings = getattr(backbone.net, "embeddings", None)
        if embeddings and hasattr(embeddings, "interpolate_pos_encoding"):
            positions = embeddings.interpolate_pos_encoding(None, *size).detach()
            embeddings.interpolate_pos_encoding = lambda *_: positions

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.backbone(self._down.T @ images @ self._across)
        return features


def frozen(
    params: Params, weights: Arrays, context: MemberContext, graph: Graph, inputs: Mapping[str, str], key: str
) -> str:
    """The backbone is in the graph once, for all folds and members."""
    if key not in context.cache:
        backbone = stored_backbone(params, context)
        context.cache[key] = _features(graph, backbone, context, inputs), backbone.d_features
    features, d_features = context.cache[key]
    head = loaded_net(partial(Head, params, d_features, context.shape.d_out), weights)
    return _outputs(graph, head, features, d_features)


def fine_tuned(params: Params, weights: Arrays, context: MemberContext, graph: Graph, inputs: Mapping[str, str]) -> str:
    backbone = stored_backbone(params, context)
    net = loaded_net(partial(FineTuned, backbone, params, context.shape.d_out), weights)
    features = _features(graph, backbone, context, inputs)
    return _outputs(graph, net.get_submodule("head"), features, backbone.d_features)


def _features(graph: Graph, backbone: ImageBackbone, context: MemberContext, inputs: Mapping[str, str]) -> str:
    shape = context.shape
    assert isinstance(shape, ImageShape)
    made_up = _probe("images", shape.channels, shape.height, shape.width)
    return graph.call(traced(_ForOneSize(backbone, shape), made_up), inputs)


def _outputs(graph: Graph, head: nn.Module, features: str, d_features: int) -> str:
    return graph.call(traced(head, _probe("features", d_features)), {"features": features})


def _probe(name: str, *sizes: int) -> Callable[[int], dict[str, Tensor]]:
    return lambda n_rows: {name: torch.rand(n_rows, *sizes, generator=torch.Generator().manual_seed(n_rows))}
