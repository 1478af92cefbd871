"""`NeighboursNet.answer` as ONNX nodes."""

import numpy as np

from keirin.families.neighbours.net import NeighboursNet
from keirin.learning.onnx_graph import Graph


def answer(graph: Graph, net: NeighboursNet, squares: str, cell: str, members: str) -> str:
    op, (count, offset, power, smoothing) = graph.op, net.vote.tolist()
    in_order = op("Add", squares, 1e-11 * np.arange(1, net.members.shape[1] + 1))  # as `search` settles ties
    least, nearest = graph.ops("TopK", 2, in_order, [int(count)], largest=0)
    rows, apart = op("Gather", members, nearest), op("Add", op("Sqrt", op("Max", least, 0.0)), offset)
    logs = op("Mul", op("Log", op("Div", op("Gather", apart, [0], axis=1), apart)), power)
    weights = graph.cast(op("Gather", net.row_weights.numpy(), rows), np.float64)
    votes, targets = op("Mul", op("Exp", op("Max", logs, -40.0)), weights), op("Gather", net.targets.numpy(), rows)
    totals = op("Add", graph.zeros(squares, net.d_out), net.prior.double().numpy() * smoothing)
    if net.d_out == 1:
        totals = op("Add", totals, op("ReduceSum", op("Mul", votes, graph.cast(targets, np.float64)), [1]))
        return op("Div", totals, op("Add", op("ReduceSum", votes, [1]), smoothing))
    return op("Log", op("ScatterElements", totals, targets, votes, axis=1, reduction="add"))
