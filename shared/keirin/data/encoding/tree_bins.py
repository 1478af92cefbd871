"""Cuts a numeric column where the label changes most, as a decision tree on that column alone would."""

import heapq

import numpy as np
from numpy.typing import NDArray

_MOST_BINS = 32
_MOST_CANDIDATES = 512
_CANDIDATE_SHARES = np.linspace(0, 1, _MOST_CANDIDATES + 1)[1:]
_FEWEST_ROWS = 8  # in a bin
_MOST_CLASSES = 32  # the commonest; the rest count as one
_LEAST_GAIN = 4.0  # in variances of one row's label. Cutting noise at a given place gains about 1


def distinct_of(rising: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(rising[np.append(True, rising[1:] != rising[:-1])])


def nearest_quantiles(rising: NDArray[np.float32], shares: NDArray[np.float64]) -> NDArray[np.float32]:
    """Sorting the values first is several times quicker than numpy's search for so many quantiles."""
    return rising[np.rint((len(rising) - 1) * shares).astype(np.int64)]


def tree_edges(values: NDArray[np.float32], labels: NDArray[np.float64], *, is_regression: bool) -> list[float]:
    """Two or more rising edges, from the lowest value to the highest."""
    rising = np.sort(values)
    tops = distinct_of(rising)
    if len(tops) < 3:
        return tops.tolist() if len(tops) == 2 else [0.0, 1.0]
    lowest = float(tops[0])
    if len(tops) > _MOST_CANDIDATES:
        tops = np.unique(nearest_quantiles(rising, _CANDIDATE_SHARES))
    cells = np.searchsorted(tops, values)
    counts = np.concatenate([[0], np.cumsum(np.bincount(cells, minlength=len(tops)))])
    by_cell = _label_sums(cells, len(tops), labels, is_regression=is_regression)
    sums = np.concatenate([np.zeros_like(by_cell[:1]), by_cell.cumsum(axis=0)])
    # For a bin that starts or stops at each place, the first and the last cut that leave it enough rows.
    firsts = np.searchsorted(counts, counts + _FEWEST_ROWS).tolist()
    lasts = (np.searchsorted(counts, counts - _FEWEST_ROWS, side="right") - 1).tolist()

    def best_cut(start: int, stop: int) -> tuple[float, int, int, int]:
        if firsts[start] > lasts[stop]:
            return 0.0, start, start, stop
        allowed = slice(firsts[start], lasts[stop] + 1)
        n_left, n_all = counts[allowed] - counts[start], counts[stop] - counts[start]
        excess = sums[allowed] - sums[start] - (n_left / n_all)[:, None] * (sums[stop] - sums[start])
        gains = (excess * excess).sum(axis=1) * n_all / (n_left * (n_all - n_left))
        best = int(gains.argmax())
        return -float(gains[best]), start, firsts[start] + best, stop

    cuts: list[int] = []
    bins = [best_cut(0, len(tops))]
    while len(cuts) < _MOST_BINS - 1 and -bins[0][0] > _LEAST_GAIN:
        _, start, cut, stop = heapq.heappop(bins)
        cuts.append(cut)
        for half in ((start, cut), (cut, stop)):
            heapq.heappush(bins, best_cut(*half))
    return sorted({lowest, float(tops[-1]), *((float(tops[cut - 1]) + float(tops[cut])) / 2 for cut in cuts)})


def _label_sums(
    cells: NDArray[np.intp], n_cells: int, labels: NDArray[np.float64], *, is_regression: bool
) -> NDArray[np.float64]:
    """Per cell, the sum of the label or of each class's indicator, scaled to a total variance of 1."""
    if is_regression:
        return np.bincount(cells, (labels - labels.mean()) / (labels.std() or 1), n_cells)[:, None].astype(np.float64)
    classes = labels.astype(np.int64)
    ranks = np.argsort(np.argsort(-np.bincount(classes), kind="stable"))
    width = min(len(ranks), _MOST_CLASSES)
    sums = np.bincount(cells * width + np.minimum(ranks, width - 1)[classes], minlength=n_cells * width)
    table = sums.reshape(n_cells, width)
    shares = table.sum(axis=0) / len(labels)
    scaled: NDArray[np.float64] = table / (np.sqrt(np.sum(shares * (1 - shares))) or 1)
    return scaled
