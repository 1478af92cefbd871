"""`InstanceNet.forward` as ONNX nodes, in float64."""

from collections.abc import Callable, Mapping

import numpy as np
from torch import Tensor, nn

from keirin.learning.onnx_graph import Graph
from keirin.nets.instances.net import MOST_PAIRS, InstanceNet
from keirin.nets.instances.space import Space
from keirin.nets.tracing import traced

# From some points' squared distances (n_points, n_members) to a cell's members, that cell, and the members' places,
# to the outputs (n_points, d_out).
Answer = Callable[[str, str, str], str]


class _Encoding(nn.Module):
    def __init__(self, space: Space) -> None:
        super().__init__()
        self.space = space

    def forward(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        return self.space.encode(numeric, categorical)


def points_of(graph: Graph, space: Space, inputs: Mapping[str, str], probe: Callable[[int], dict[str, Tensor]]) -> str:
    """The scales are torch's own, since a last bit can decide which of two rows is the nearer."""
    encoded = graph.call(traced(_Encoding(space), probe), inputs)
    return graph.cast(graph.op("Mul", encoded, space.scales().numpy(force=True)), np.float64)


def by_cell(graph: Graph, net: InstanceNet, points: str, answer: Answer) -> str:
    op, step = graph.op, max(MOST_PAIRS // net.members.shape[1], 1)
    to_centres = _squared_distances(graph, points, graph.cast(op("Identity", net.centres.numpy()), np.float64))
    nearest = op("ArgMin", to_centres, axis=1, keepdims=0)
    cells = op("Unique", nearest)

    def answer_cell(turn: str, outputs: str) -> str:
        cell = op("Gather", cells, turn)
        members = op("Gather", net.members.numpy(), cell)
        held = graph.cast(op("Gather", net.points.numpy(), members), np.float64)
        places = op("Transpose", op("NonZero", op("Equal", nearest, cell)))  # (n_points, 1)

        def answer_block(turn: str, outputs: str) -> str:
            some = graph.block(places, turn, step)
            squares = _squared_distances(graph, op("GatherND", points, some), held)
            return op("ScatterND", outputs, some, answer(squares, cell, members))

        return graph.loop(op("Div", op("Add", op("Size", places), step - 1), step), outputs, answer_block)

    return graph.cast(graph.loop(op("Size", cells), graph.zeros(points, net.d_out), answer_cell), np.float32)


def _squared_distances(graph: Graph, points: str, others: str) -> str:
    op = graph.op
    lengths, of_others = op("ReduceSumSquare", points, [1]), op("ReduceSumSquare", others, [1], keepdims=0)
    return op("Add", op("Gemm", points, others, of_others, alpha=-2.0, transB=1), lengths)
