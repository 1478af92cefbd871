"""The fitted encoder: how each column and the label become numbers. Applying it is `encoding.py`'s job."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from keirin.plugins import TableShape


@dataclass(frozen=True, kw_only=True)
class NumericColumn:
    name: str
    lowest: float  # values are clipped to lowest..highest, so that a far-out one gives a finite answer
    highest: float
    mean: float  # which a gap is filled with
    scale: float
    bin_edges: list[float]  # of the standardised values
    tree_edges: list[float]  # these three are of the standardised values too
    median: float
    spread: float
    flags_gaps: bool  # whether an added categorical column tells which cells were empty


@dataclass(frozen=True, kw_only=True)
class CategoricalColumn:
    name: str
    categories: list[str]  # coded from 1; code 0 is a missing, rare or unseen value


@dataclass(frozen=True, kw_only=True)
class Encoder:
    numeric: list[NumericColumn]
    categorical: list[CategoricalColumn]
    n_classes: int  # 0 for a regression
    label_mean: float = 0.0
    label_scale: float = 1.0

    @property
    def shape(self) -> TableShape:
        coded = tuple(len(column.categories) + 1 for column in self.categorical)
        flagged = [i for i, column in enumerate(self.numeric) if column.flags_gaps]
        return TableShape(
            bin_edges=tuple(tuple(column.bin_edges) for column in self.numeric),
            cardinalities=coded + (2,) * len(flagged),
            tree_edges=tuple(tuple(column.tree_edges) for column in self.numeric),
            medians=tuple(column.median for column in self.numeric),
            spreads=tuple(column.spread for column in self.numeric),
            gap_flags=tuple((column, flag) for flag, column in enumerate(flagged, start=len(coded))),
            d_out=self.n_classes or 1,
        )

    def targets(self, labels: NDArray[np.float64]) -> NDArray[np.int64] | NDArray[np.float32]:
        """Labels (n_rows,) as a loss takes them."""
        if self.n_classes:
            return labels.astype(np.int64)
        return ((labels - self.label_mean) / self.label_scale).astype(np.float32)[:, None]

    def predictions(self, outputs: NDArray[np.float32]) -> NDArray[np.float64]:
        """A net's outputs (n_rows, d_out) as probabilities (n_rows, n_classes) or quantities (n_rows,)."""
        exact = outputs.astype(np.float64)
        if not self.n_classes:
            return exact[:, 0] * self.label_scale + self.label_mean
        odds: NDArray[np.float64] = np.exp(exact - exact.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        numeric = [NumericColumn(**column) for column in stored["numeric"]]
        categorical = [CategoricalColumn(**column) for column in stored["categorical"]]
        return cls(**{**stored, "numeric": numeric, "categorical": categorical})
