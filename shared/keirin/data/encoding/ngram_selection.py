"""Chooses the few n-gram buckets of a text column that say most about the label."""

import numpy as np
from numpy.typing import NDArray

from keirin.data.cells.ngrams import Texts

_MOST_BUCKETS = 300
_ROWS_PER_BUCKET = 15  # a short table gets fewer, which it could only learn by heart
_MOST_CELLS = 60_000_000  # and so does a long one, down to the next number, to bound its memory
_FEWEST_BUCKETS = 16
_MOST_CHARACTERS = 4_000_000  # that the choice is made on
_FEWEST_ROWS = 3  # that hold a bucket
_MOST_CLASSES = 32  # the commonest; the rest count as one
_LEAST_SCORE = 4.0  # in standard deviations of chance
_MOST_OVERLAP = 0.7  # of the rows that hold either of two buckets, the share that may hold both


def telling_buckets(texts: Texts, labels: NDArray[np.float64], *, is_regression: bool) -> list[int]:
    """The strongest first. One that marks nearly the same rows as a stronger one is passed over."""
    most = min(_MOST_BUCKETS, max(_FEWEST_BUCKETS, min(len(texts) // _ROWS_PER_BUCKET, _MOST_CELLS // len(texts))))
    n_rows = min(len(texts), len(texts) * _MOST_CHARACTERS // int(np.sum(texts.lengths() + 20)))
    if n_rows < len(texts):
        sample = np.sort(np.random.RandomState(0).permutation(len(texts))[:n_rows])
        texts, labels = texts.take(sample), labels[sample]

    keys = np.sort(np.concatenate([buckets * n_rows + rows for rows, buckets in texts.grams()]))
    held, rows = np.divmod(keys[np.diff(keys, prepend=-1) > 0], n_rows)
    starts = np.flatnonzero(np.diff(held, prepend=-1))
    counts = np.diff(starts, append=len(held))
    scores = _scores(rows, counts, labels, is_regression=is_regression)
    scores[np.minimum(counts, n_rows - counts) < _FEWEST_ROWS] = 0
    ranked = np.argsort(-scores, kind="stable")[: 4 * most]

    chosen: list[int] = []
    marks = np.zeros((most, -(-n_rows // 64)), np.uint64)  # per chosen bucket, a bit for each row
    for index in ranked[scores[ranked] > _LEAST_SCORE].tolist():
        holds = np.zeros(64 * marks.shape[1], bool)
        holds[rows[starts[index] : starts[index] + counts[index]]] = True
        marks[len(chosen)] = mark = np.packbits(holds).view(np.uint64)
        both = np.bitwise_count(marks[: len(chosen)] & mark).sum(axis=1)
        if not (both > _MOST_OVERLAP * (counts[chosen] + counts[index] - both)).any():
            chosen.append(index)
        if len(chosen) == most:
            break
    return [int(bucket) for bucket in held[starts[chosen]]]


def _scores(
    rows: NDArray[np.int64], counts: NDArray[np.int64], labels: NDArray[np.float64], *, is_regression: bool
) -> NDArray[np.float64]:
    """Per bucket, how far its chi-squared statistic lies above chance. `rows` lists each bucket's rows in turn."""
    buckets = np.repeat(np.arange(len(counts)), counts)
    variances = np.maximum(counts * (1 - counts / len(labels)), 1e-9)
    if is_regression:
        _, levels, ties = np.unique(labels, return_inverse=True, return_counts=True)
        ranks = (np.cumsum(ties) - ties / 2)[levels]  # so that a few far-out labels do not choose the words
        excess = np.bincount(buckets, ((ranks - ranks.mean()) / (ranks.std() or 1))[rows], len(counts))
        return np.asarray((excess**2 / variances - 1) / np.sqrt(2))
    classes = labels.astype(np.int64)
    pooled = np.minimum(np.argsort(np.argsort(-np.bincount(classes), kind="stable")), _MOST_CLASSES - 1)[classes]
    shares, held = np.bincount(pooled) / len(labels), pooled[rows]
    statistic = np.zeros(len(counts))
    for label, share in enumerate(shares):
        statistic += (np.bincount(buckets[held == label], minlength=len(counts)) - counts * share) ** 2 / share
    freedom = max(1, len(shares) - 1)
    return np.asarray((statistic / variances - freedom) / np.sqrt(2 * freedom))
