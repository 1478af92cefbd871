"""`features.py` and `link.py` as ONNX nodes.

A split turns a last bit into another leaf, so each step is the same one, in the same precision.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from keirin.boosting.features import Features, Operation, n_own_columns, widths
from keirin.boosting.link import LARGEST_LOG, Link
from keirin.boosting.target_encoding import LabelMeans
from keirin.learning.onnx_graph import Graph
from keirin.plugins import TableShape

_OPERATORS = {Operation.SUM: "Add", Operation.DIFFERENCE: "Sub", Operation.PRODUCT: "Mul", Operation.RATIO: "Div"}
_GAP = np.float32(np.nan)
_NEARLY_ZERO = 1e-4  # below which a float32 is its own arcsinh
_NEIGHBOURS = np.arange(-512, 513, dtype=np.int32)  # in last bits. Up to 128 float32s in a row share an arcsinh


class OnnxForest(Protocol):
    """Made of one fold's weights."""

    def thresholds(self, column: int) -> NDArray[np.float64]:
        """Those of all splits on a column. A value that equals one goes the way of the smaller values."""

    def margins(self, graph: Graph, matrix: str) -> str:
        """The sum of each row's leaves: float64 (n_rows, n_margins)."""


def matrix(graph: Graph, features: Features, inputs: Mapping[str, str], forest: OnnxForest) -> str:
    """Float32 (n_rows, n_columns), with NaN for gaps."""
    shape, own = features.shape, _own_columns(graph, inputs, features.shape)
    column = cache(lambda place: graph.op("Gather", own, [place], axis=1))
    blocks, start = [own], n_own_columns(shape)
    for place, (operation, first, second) in enumerate(features.recipe.tolist()):
        if operation == Operation.LABEL_MEAN:
            blocks.append(_label_means(graph, features.means[place], column(first), column(second)))
        else:
            calculated = _calculated(graph, shape, column, Operation(operation), first, second)
            blocks.append(_tamed(graph, calculated, np.unique(forest.thresholds(start))))
        start += int(widths(features.recipe, shape)[place])
    return graph.op("Concat", *blocks, axis=1)


def outputs(graph: Graph, link: Link, margins: str) -> str:
    op, target = graph.op, link.target
    if link.is_log:
        margins = op("Mul", op("Sub", op("Exp", op("Min", margins, LARGEST_LOG)), 1.0), target.mean / target.scale)
    return op("Pad", graph.cast(margins, np.float32), [0, target.d_out - link.n_margins, 0, 0])


def _own_columns(graph: Graph, inputs: Mapping[str, str], shape: TableShape) -> str:
    op, numeric, categorical = graph.op, inputs["numeric"], inputs["categorical"]
    if shape.gap_flags:
        flagged, flags = np.array(shape.gap_flags).T
        is_gap = op("Equal", op("Gather", categorical, flags, axis=1), 1)
        with_gaps = op("Where", is_gap, _GAP, op("Gather", numeric, flagged, axis=1))
        places = np.arange(shape.n_numeric)
        places[flagged] = shape.n_numeric + np.arange(len(flagged))
        numeric = op("Gather", op("Concat", numeric, with_gaps, axis=1), places, axis=1)
    codes = op("Slice", categorical, [0], [n_own_columns(shape) - shape.n_numeric], [1])
    return op("Concat", numeric, graph.cast(codes, np.float32), axis=1)


def _label_means(graph: Graph, means: LabelMeans, first: str, second: str) -> str:
    """These operators cannot read a float's bits, so a pair's key is made of its two values' ranks."""
    op, ranks, keys = graph.op, [], np.zeros(len(means.keys), np.int64)
    for column, bits in ((first, means.keys >> 32), (second, means.keys)):
        values = bits.astype(np.uint32).view(np.float32)
        distinct, of_keys = np.unique(np.where(np.isnan(values), np.inf, values), return_inverse=True)
        filled = op("Where", op("IsNaN", column), np.float32(np.inf), column)
        ranks.append(graph.look_up(filled, {value: rank for rank, value in enumerate(distinct.tolist(), start=1)}))
        keys = keys * (len(keys) + 1) + of_keys + 1
    pairs = op("Add", op("Mul", ranks[0], len(keys) + 1), ranks[1])
    places = graph.look_up(op("Squeeze", pairs, [1]), {key: place for place, key in enumerate(keys.tolist(), start=1)})
    return op("Gather", np.pad(means.values, ((1, 0), (0, 0))), places)


def _calculated(
    graph: Graph, shape: TableShape, column: Callable[[int], str], operation: Operation, first: int, second: int
) -> str:
    terms = []
    for place in (first, second):
        term = graph.op("Sub", column(place), np.float32(-shape.means[place] / shape.scales[place]))
        if operation in (Operation.SUM, Operation.DIFFERENCE):
            term = graph.op("Mul", term, np.float32(shape.scales[place] / (shape.scales[first] + shape.scales[second])))
        terms.append(term)
    return graph.op(_OPERATORS[operation], *terms)


def _tamed(graph: Graph, values: str, thresholds: NDArray[np.float64]) -> str:
    """The arcsinh, rightly rounded, but with NumPy's last bits wherever those lie across a threshold."""
    op, exact = graph.op, graph.cast(values, np.float64)
    size = op("Abs", exact)
    logs = op("Log", op("Add", size, op("Sqrt", op("Add", op("Mul", size, size), 1.0))))
    tamed = graph.cast(
        op("Where", op("Less", size, _NEARLY_ZERO), exact, op("Mul", op("Sign", exact), logs)), np.float32
    )
    if errors := _errors_that_count(thresholds):
        tamed = op("Add", tamed, graph.look_up(values, errors, default=0.0))
    return op("Where", op("Less", size, np.inf), tamed, _GAP)


def _errors_that_count(thresholds: NDArray[np.float64]) -> dict[float, float]:
    with np.errstate(all="ignore"):
        near = (np.sinh(thresholds).astype(np.float32).view(np.int32)[:, None] + _NEIGHBOURS).view(np.float32)
    near = near[np.isfinite(near)]
    found, right = np.arcsinh(near), np.arcsinh(near, dtype=np.float64).astype(np.float32)
    counts = thresholds.searchsorted(found) != thresholds.searchsorted(right)
    return dict(zip(near[counts].tolist(), (found - right)[counts].tolist(), strict=True))
