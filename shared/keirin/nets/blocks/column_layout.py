"""How a table's columns are laid out in the one vector that a net's first layer sees."""

from itertools import pairwise

from keirin.checks import StrictSchema
from keirin.nets.blocks.params import activation_field, dropout_field, encoding_field, frequency_scale_field
from keirin.plugins import TableShape
from keirin.plugins.definition import Params

N_FREQUENCIES = 16
FIXED_ENCODINGS = ("standard", "robust", "piecewise_linear", "tree_bins")  # which learn nothing

NET_SPACE = {
    "dropout": [0.0, 0.05, 0.1, 0.2, 0.3, 0.5],
    "numeric_encoding": ["standard", "robust", "piecewise_linear", "tree_bins", "periodic"],
    "lr": {"float": [0.0005, 0.02], "log": True},
    "weight_decay": {"float": [0.001, 0.5], "log": True},
}

_MOST_ONE_HOT_CODES = 64  # up to here, a wider first layer costs less than an embedding's backward pass


class NetSchema(StrictSchema):
    activation = activation_field(["relu", "gelu", "silu", "tanh"], default="relu")
    dropout = dropout_field(0.0)
    numeric_encoding = encoding_field([*FIXED_ENCODINGS, "periodic"], default="standard")
    frequency_scale = frequency_scale_field(0.3)


class ColumnLayout:
    """The vector holds the numeric columns as they are, bins, waves, embeddings and one-hot codes, in that order."""

    def __init__(
        self,
        shape: TableShape,
        params: Params,
        *,
        most_one_hot: int = _MOST_ONE_HOT_CODES,
        d_embedding: int = 16,
        d_periodic: int = 6,
    ) -> None:
        """With a `d_embedding` of 0, the vector leaves out the columns in `large`."""
        self.shape, self.frequency_scale = shape, params.get("frequency_scale", 0.0)
        self.d_embedding, self.d_periodic = d_embedding, d_periodic
        encoding = params["numeric_encoding"]
        edges = {"piecewise_linear": shape.bin_edges, "tree_bins": shape.tree_edges}.get(encoding, ())
        self.is_robust = encoding in ("robust", "periodic")
        self.n_plain = 0 if edges else shape.n_numeric
        self.bins = [(i, low, high) for i, column in enumerate(edges) for low, high in pairwise(column)]
        # A column of two values has nothing for waves to tell apart.
        self.waved = [i for i, column in enumerate(shape.bin_edges) if encoding == "periodic" and len(column) > 2]
        sizes = dict(enumerate(shape.cardinalities))
        self.one_hot = {column: size for column, size in sizes.items() if size <= most_one_hot}
        self.large = {column: size for column, size in sizes.items() if size > most_one_hot}
        d_numeric = self.n_plain + len(self.bins) + d_periodic * len(self.waved)
        self.d_encoded = d_numeric + sum(self.one_hot.values()) + d_embedding * len(self.large)
        of_waves = 2 * N_FREQUENCIES + (N_FREQUENCIES + 1) * d_periodic
        self.n_parameters = d_embedding * sum(self.large.values()) + of_waves * len(self.waved)


def n_dense_parameters(sizes: list[int], *, batch_norm: bool) -> int:
    """Of linear layers from one size to the next, all but the last perhaps followed by batch norm."""
    return sum((d_in + 1) * d_out for d_in, d_out in pairwise(sizes)) + 2 * sum(sizes[1:-1]) * batch_norm
