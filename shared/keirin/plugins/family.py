"""A family turns parameters into a net. All of it but `build` must work without torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from marshmallow import Schema
    from torch.nn import Module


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
    gap_flags: tuple[tuple[int, int], ...] = ()  # a numeric column, and the categorical one that is 1 at its gaps
    # A categorical column, the numeric one that holds its field's value, and that one's mean and scale.
    field_values: tuple[tuple[int, int, float, float], ...] = ()

    @property
    def n_numeric(self) -> int:
        return len(self.bin_edges)


class Family(Protocol):
    @property
    def schema(self) -> "type[Schema]":
        """Checks a definition's `params` and fills in their defaults."""

    def n_parameters(self, params: Mapping[str, Any], shape: TableShape) -> int:
        """How many weights `build` would train."""

    def build(self, params: Mapping[str, Any], shape: TableShape) -> "Module":
        """Make the net, drawing only on torch's global generator. Import torch here."""
