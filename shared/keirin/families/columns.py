"""How a table's columns are laid out in the one vector that a net's first layer sees."""

from itertools import pairwise

from keirin.plugins import TableShape

NUMERIC_ENCODINGS = ("standard", "piecewise_linear")
D_EMBEDDING = 16

_MOST_ONE_HOT_CODES = 64  # up to here, a wider first layer costs less than an embedding's backward pass


class ColumnLayout:
    def __init__(self, shape: TableShape, numeric_encoding: str) -> None:
        self.is_binned = numeric_encoding == "piecewise_linear"
        self.bins = [(i, low, high) for i, edges in enumerate(shape.bin_edges) for low, high in pairwise(edges)]
        sizes = dict(enumerate(shape.cardinalities))
        self.one_hot = {column: size for column, size in sizes.items() if size <= _MOST_ONE_HOT_CODES}
        self.embedded = {column: size for column, size in sizes.items() if size > _MOST_ONE_HOT_CODES}
        d_numeric = len(self.bins) if self.is_binned else shape.n_numeric
        self.d_encoded = d_numeric + sum(self.one_hot.values()) + D_EMBEDDING * len(self.embedded)
        self.n_parameters = D_EMBEDDING * sum(self.embedded.values())
