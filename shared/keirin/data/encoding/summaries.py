"""What each column held in training, in a few numbers. A model keeps them to notice drift and to give reasons."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.calendar_parts import TIME, calendar_part
from keirin.data.cells.media import Media
from keirin.data.cells.ngrams import Texts
from keirin.data.profile import MEDIA_KINDS, Profile, Summary

QUANTILES = np.linspace(0, 1, 21)
_MOST_CATEGORIES = 20


def summarise(cells: Any) -> Summary:
    is_gap = gaps_in(cells)
    gap_share = round(float(is_gap.mean()), 4)
    if isinstance(cells, Texts | Media) or is_gap.all():
        return Summary(gap_share=gap_share)
    if isinstance(cells, np.ndarray):
        numbers = (calendar_part(cells, TIME) if cells.dtype.kind == "M" else cells)[~is_gap]
        return Summary(gap_share=gap_share, quantiles=np.quantile(numbers, QUANTILES, method="nearest").tolist())
    counts = category_counts(cells)
    commonest = sorted(counts, key=lambda name: (-counts[name], name))[:_MOST_CATEGORIES]
    shares = {name: round(counts[name] / int(np.sum(~is_gap)), 4) for name in commonest if counts[name] > 1}
    return Summary(gap_share=gap_share, shares=shares)


def gaps_in(cells: Any) -> NDArray[np.bool_]:
    if isinstance(cells, Texts | Media):
        return np.asarray(cells.lengths() == 0)
    return np.asarray(np.isnan(cells) if isinstance(cells, np.ndarray) else cells.is_null().to_numpy(False))


def category_counts(cells: pa.Array) -> dict[str, int]:
    counted = pc.value_counts(cells.drop_null().cast(pa.string()))
    return dict(zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True))


def typical_cells(summaries: Mapping[str, Summary], profile: Profile, n_rows: int) -> dict[str, Any]:
    """Made-up rows whose columns are each spread as in training. One row alone holds medians and commonest values.

    No real row is among them, and their texts and files are empty.
    """
    random, cells = np.random.RandomState(0), dict[str, Any]()
    for column in profile.features:
        summary, places = summaries[column.name], random.permutation(n_rows)
        # The rows' places in the column, from 0 to 1 among the filled cells, and beyond that a gap.
        spans = (places + 0.5) / n_rows / max(1 - summary.gap_share, 1e-9)
        if column.kind == "text":
            cells[column.name] = Texts.of(pa.array([""] * n_rows))
        elif column.kind in MEDIA_KINDS:
            blank, size = pa.array([b""], pa.large_binary()), profile.format["media"][column.name]
            cells[column.name] = Media(column.kind, size, blank, np.zeros(n_rows, np.int64), str)
        elif column.kind == "categorical":
            cells[column.name] = _categories_at(summary.shares, np.where(places, spans, 0))
        else:
            numbers = _numbers_at(summary.quantiles, spans if n_rows > 1 else np.array([0.5]))
            cells[column.name] = numbers.astype("M8[s]") if column.kind == "date" else numbers
    return cells


def _categories_at(shares: Mapping[str, float], spans: NDArray[np.float64]) -> pa.Array:
    names = sorted(shares, key=lambda name: (-shares[name], name))
    places = np.searchsorted(np.cumsum([shares[name] for name in names]), spans)
    return pa.array([[*names, None][place] for place in places], pa.string())


def _numbers_at(quantiles: Sequence[float], spans: NDArray[np.float64]) -> NDArray[np.float64]:
    """The least and the largest are left out, since either may lie far from all others."""
    places = np.rint(spans * (len(QUANTILES) - 1)).clip(1, len(QUANTILES) - 2).astype(np.int64)
    return np.where(spans < 1, np.array(quantiles)[places], np.nan) if quantiles else np.full(len(spans), np.nan)
