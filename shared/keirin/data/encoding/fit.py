"""Fits encoders on training rows, a column at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.calendar_parts import TIME, varying_parts
from keirin.data.cells.media import Media
from keirin.data.cells.ngrams import Texts
from keirin.data.encoding.encoder import CategoricalColumn, Encoder, NumericColumn, TextColumn
from keirin.data.encoding.log_scale import fit_log_scale, on_log_scale
from keirin.data.encoding.ngram_selection import telling_buckets
from keirin.data.encoding.transform import Cells, Rows, numbers_in
from keirin.data.encoding.tree_bins import distinct_of, nearest_quantiles, tree_edges
from keirin.targets import Target, sign_of

_MOST_CATEGORIES = 10_000
_FEWEST_ROWS_PER_CATEGORY = 2
_QUANTILES = np.linspace(0, 1, 17)
_MOST_ROWS_FOR_BINS = 200_000
_LARGEST = 1e150  # squares of anything larger overflow


def fit_encoders(
    cells: Cells,
    labels: NDArray[np.float64],
    folds: Sequence[Rows],
    *,
    target: Target,
    on_column: Callable[[str, Any], None] = lambda name, column: None,
) -> list[Encoder]:
    """One for each fold's training rows, in one pass over the columns, which `on_column` may share."""
    encoders = []
    for rows in folds:
        mean, scale = _mean_and_scale(labels[rows]) if target.is_regression else (0.0, 1.0)
        sign = sign_of(labels[rows]) if target.is_regression else 0
        encoders.append(Encoder(n_classes=len(target.classes), label_mean=mean, label_scale=scale, label_sign=sign))
    for name in cells:
        on_column(name, column := cells[name])
        for encoder, rows in zip(encoders, folds, strict=True):
            _add_column(encoder, name, column.take(rows), labels[rows], is_regression=target.is_regression)
    return encoders


def _add_column(encoder: Encoder, name: str, cells: Any, labels: NDArray[np.float64], *, is_regression: bool) -> None:
    if isinstance(cells, pa.Array):
        encoder.categorical.append(_fit_categorical(name, cells))
        return
    if isinstance(cells, Texts):
        encoder.texts.append(TextColumn(name=name, buckets=telling_buckets(cells, labels, is_regression=is_regression)))
        parts = ["length"]
    elif isinstance(cells, Media):
        parts = [cells.kind]
    else:
        parts = list(varying_parts(cells)) if cells.dtype.kind == "M" else [""]
    for part in parts:
        encoder.numeric.append(_fit_numeric(name, part, numbers_in(cells, part), labels, is_regression=is_regression))


def _mean_and_scale(values: NDArray[np.float64]) -> tuple[float, float]:
    if values.min() == values.max():
        return float(values[0]), 1.0  # the deviation would be rounding noise
    return float(values.mean()), float(values.std()) or 1.0


def _fit_numeric(
    name: str, part: str, cells: NDArray[np.float64], labels: NDArray[np.float64], *, is_regression: bool
) -> NumericColumn:
    known = np.flatnonzero(~np.isnan(cells))
    values = np.clip(cells[known], -_LARGEST, _LARGEST) if len(known) else np.zeros(1)
    log_scale = fit_log_scale(values)
    values = on_log_scale(values, log_scale)
    mean, scale = _mean_and_scale(values)
    lowest, highest = float(values.min()), float(values.max())
    has_gaps = len(known) < len(cells)
    if len(values) > _MOST_ROWS_FOR_BINS:
        drawn = np.random.RandomState(0).randint(len(values), size=_MOST_ROWS_FOR_BINS)
        sample = np.append(drawn, [values.argmin(), values.argmax()])
        values, known = values[sample], known[sample]
    standardised = ((values - mean) / scale).astype(np.float32)
    rising = np.sort(standardised)
    # Quantiles of the distinct values add bins where one value, often zero, fills most of the column.
    edges = np.union1d(
        nearest_quantiles(rising, _QUANTILES), nearest_quantiles(distinct_of(rising), _QUANTILES)
    ).tolist()
    lower, median, upper = np.quantile(rising, [0.25, 0.5, 0.75]).tolist()
    return NumericColumn(
        name=name,
        part=part,
        log_scale=log_scale,
        lowest=lowest - (highest - lowest),
        highest=highest + (highest - lowest),
        mean=mean,
        scale=scale,
        bin_edges=edges if len(edges) > 1 else [0.0, 1.0],
        tree_edges=tree_edges(standardised, labels[known], is_regression=is_regression),
        median=median,
        spread=upper - lower or float(np.ptp(standardised)) / 2 or 1.0,
        flags_gaps=has_gaps and part in ("", TIME),  # one flag serves all the parts of a date
    )


def _fit_categorical(name: str, cells: pa.Array) -> CategoricalColumn:
    coded = pc.dictionary_encode(cells)
    counts = np.bincount(coded.indices.drop_null().to_numpy(), minlength=len(coded.dictionary))
    common = pa.table({"values": coded.dictionary, "counts": counts}).filter(counts >= _FEWEST_ROWS_PER_CATEGORY)
    ranked = common.sort_by([("counts", "descending"), ("values", "ascending")])
    rare_share = float(counts[counts < _FEWEST_ROWS_PER_CATEGORY].sum() / len(cells))
    return CategoricalColumn(
        name=name, categories=ranked["values"][:_MOST_CATEGORIES].to_pylist(), rare_share=rare_share
    )
