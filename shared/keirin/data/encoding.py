"""Fits an encoder on training rows, and applies one to any rows. Training and prediction both come here."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.encoder import CategoricalColumn, Encoder, NumericColumn
from keirin.data.tree_bins import tree_edges

Cells = Mapping[str, Any]  # per column, float64 with NaN for gaps or an Arrow string array with nulls
Inputs = dict[str, NDArray[Any]]  # a net's arguments by name, each with one entry per row

_MOST_CATEGORIES = 10_000
_FEWEST_ROWS_PER_CATEGORY = 2
_QUANTILES = np.linspace(0, 1, 17)
_LARGEST = 1e150  # squares of anything larger overflow


def fit_encoder(cells: Cells, labels: NDArray[np.float64], *, n_classes: int) -> Encoder:
    mean, scale = (0.0, 1.0) if n_classes else _mean_and_scale(labels)
    return Encoder(
        numeric=[_fit_numeric(name, c, labels, n_classes) for name, c in cells.items() if isinstance(c, np.ndarray)],
        categorical=[_fit_categorical(name, c) for name, c in cells.items() if not isinstance(c, np.ndarray)],
        n_classes=n_classes,
        label_mean=mean,
        label_scale=scale,
    )


def encode(encoder: Encoder, cells: Cells) -> Inputs:
    n_rows = len(next(iter(cells.values())))
    flagged = [column for column in encoder.numeric if column.flags_gaps]
    numeric = np.empty((n_rows, len(encoder.numeric)), np.float32)
    categorical = np.empty((n_rows, len(encoder.categorical) + len(flagged)), np.int64)
    for i, column in enumerate(encoder.numeric):
        clipped = np.clip(cells[column.name], column.lowest, column.highest)
        numeric[:, i] = np.where(np.isnan(clipped), 0, (clipped - column.mean) / column.scale)
    for i, coded in enumerate(encoder.categorical):
        found = pc.index_in(cells[coded.name], value_set=pa.array(coded.categories, pa.string()))
        categorical[:, i] = found.fill_null(-1).to_numpy() + 1
    for i, column in enumerate(flagged, start=len(encoder.categorical)):
        categorical[:, i] = np.isnan(cells[column.name])
    return {"numeric": numeric, "categorical": categorical}


def _mean_and_scale(values: NDArray[np.float64]) -> tuple[float, float]:
    if values.min() == values.max():
        return float(values[0]), 1.0  # the deviation would be rounding noise
    return float(values.mean()), float(values.std()) or 1.0


def _fit_numeric(name: str, cells: NDArray[np.float64], labels: NDArray[np.float64], n_classes: int) -> NumericColumn:
    gaps = np.isnan(cells)
    values = np.clip(cells[~gaps], -_LARGEST, _LARGEST) if not gaps.all() else np.zeros(1)
    mean, scale = _mean_and_scale(values)
    standardised = ((values - mean) / scale).astype(np.float32)
    # Quantiles of the distinct values add bins where one value, often zero, fills most of the column.
    edges = np.union1d(
        np.quantile(standardised, _QUANTILES, method="nearest"),
        np.quantile(np.unique(standardised), _QUANTILES, method="nearest"),
    ).tolist()
    reach = values.max() - values.min()
    lower, median, upper = np.quantile(standardised, [0.25, 0.5, 0.75]).tolist()
    return NumericColumn(
        name=name,
        lowest=float(values.min() - reach),
        highest=float(values.max() + reach),
        mean=mean,
        scale=scale,
        bin_edges=edges if len(edges) > 1 else [0.0, 1.0],
        tree_edges=tree_edges(standardised, labels[~gaps], is_quantity=not n_classes),
        median=median,
        spread=upper - lower or float(np.ptp(standardised)) / 2 or 1.0,
        flags_gaps=bool(gaps.any()),
    )


def _fit_categorical(name: str, cells: Any) -> CategoricalColumn:
    counts = pa.Table.from_struct_array(pc.value_counts(cells.drop_null()))
    common = counts.filter(pc.greater_equal(counts["counts"], _FEWEST_ROWS_PER_CATEGORY))
    ranked = common.sort_by([("counts", "descending"), ("values", "ascending")])
    return CategoricalColumn(name=name, categories=ranked["values"][:_MOST_CATEGORIES].to_pylist())
