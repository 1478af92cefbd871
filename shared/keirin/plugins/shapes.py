"""What a family must know of the encoded rows, for each kind of input."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TableShape:
    """What a net must know of an encoded table.

    The net is called with `numeric`, float32 (n_rows, n_numeric), standardised or 0 and 1, with no gaps, and
    `categorical`, int64 (n_rows, len(cardinalities)). It returns float32 (n_rows, d_out): a logit per
    class, or the standardised quantity.
    """

    bin_edges: tuple[tuple[float, ...], ...]  # per numeric column: two or more rising quantiles
    cardinalities: tuple[int, ...]  # per categorical column: its number of codes
    d_out: int
    tree_edges: tuple[tuple[float, ...], ...] = ()  # like bin_edges, but where the label changes most
    medians: tuple[float, ...] = ()  # per numeric column
    spreads: tuple[float, ...] = ()  # per numeric column: its interquartile range, or failing that half its range
    means: tuple[float, ...] = ()  # per numeric column: its input times its scale, plus this, undoes standardising
    scales: tuple[float, ...] = ()
    n_ngrams: int = 0  # the last numeric columns, each of which is 1 where a text holds one n-gram
    gap_flags: tuple[tuple[int, int], ...] = ()  # a numeric column, and the categorical one that is 1 at its gaps
    # A categorical column, the numeric one that holds its field's value, and that one's mean and scale.
    field_values: tuple[tuple[int, int, float, float], ...] = ()

    @property
    def n_numeric(self) -> int:
        return len(self.bin_edges)


@dataclass(frozen=True, kw_only=True)
class ImageShape:
    """The net is called with `images`, float32 (n_rows, channels, height, width), from 0 to 1 and channels-last."""

    height: int
    width: int
    channels: int  # 1 or 3
    mean: tuple[float, ...]  # per channel, over the training images
    std: tuple[float, ...]
    d_out: int


@dataclass(frozen=True, kw_only=True)
class ByteShape:
    """The net is called with `content`, int64 (n_rows, n_bytes), and `lengths`, int64 (n_rows,).

    A row holds a file's or a cell's first bytes, up to `params["max_bytes"]`. What follows its length, which may be
    0, is padding and must not change its outputs.
    """

    d_out: int


Shape = TableShape | ImageShape | ByteShape
