"""The test rows that a model got most wrong, and what was in them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from keirin.data.cells.table import Table
from keirin.data.encoding.raw_inputs import IMAGES
from keirin.data.media.thumbnails import thumbnail
from keirin.data.profile import Profile
from keirin.metrics.by_class import chances_of_truth
from keirin.metrics.scoring import Scorer, Values
from keirin.targets import choices

if TYPE_CHECKING:
    from keirin.data.files.batches import FileBatch

Mistakes = dict[int, dict[str, Any]]  # by row, the worst first

_MOST_MISTAKES = 24
_MOST_COLUMNS = 200
_MOST_EXAMPLES = 20
_LONGEST_CELL = 300
_LARGEST_SIDE = 128


def worst(scorer: Scorer, predicted: Values, decision_weights: Sequence[float] | None) -> Mistakes:
    """Those that are furthest off or, of those in a wrong class, whose own class got the least probability."""
    names, counts = scorer.target.classes, scorer.row_weights > 0
    blank = dict.fromkeys(("truth", "prediction", "probability", "truth_probability", "cells", "file", "picture"))
    if scorer.target.is_regression:
        errors = np.abs(predicted - scorer.truth)
        rows = _least(-errors, counts & (errors > 0))
        return {row: blank | {"truth": float(scorer.truth[row]), "prediction": float(predicted[row])} for row in rows}
    if (target := scorer.target).is_multilabel:
        said = target.leaning(predicted, decision_weights or [0.5])
        rows = _least(-np.abs(predicted - scorer.truth).sum(axis=1), counts & (said != scorer.truth).any(axis=1))
        pairs = zip(rows, target.listed(scorer.truth[rows]), target.listed(said[rows]), strict=True)
        return {row: blank | {"truth": truth, "prediction": prediction} for row, truth, prediction in pairs}
    chosen, of_truth = choices(predicted, decision_weights), chances_of_truth(scorer, predicted)
    return {
        row: blank
        | {
            "truth": names[int(scorer.truth[row])],
            "prediction": names[chosen[row]],
            "probability": float(predicted[row, chosen[row]]),
            "truth_probability": float(of_truth[row]),
        }
        for row in _least(of_truth, counts & (chosen != scorer.truth) & (scorer.truth < len(names)))
    }


def add_cells(mistakes: Mistakes, table: Table, profile: Profile) -> None:
    chosen = table.take(np.array(list(mistakes), np.int64))
    texts = {column.name: chosen.text(column.name) for column in profile.features[:_MOST_COLUMNS]}
    for place, mistake in enumerate(mistakes.values()):
        mistake["cells"] = {name: _shortened(cells[place]) or None for name, cells in texts.items()}


def add_files(mistakes: Mistakes, batches: Iterable["FileBatch"]) -> None:
    start = 0
    for batch in batches:
        for row in mistakes.keys() & range(start, start + len(batch.names)):
            mistakes[row]["file"] = batch.names[row - start]
            if images := batch.inputs.get(IMAGES):
                mistakes[row]["picture"] = thumbnail(images.pixels[images.rows[row - start]], _LARGEST_SIDE)
        start += len(batch.names)


def examples(table: Table, profile: Profile) -> dict[str, list[str]]:
    """Each column's commonest values in the first rows."""
    first = table.take(np.arange(min(len(table), 1000)))
    return {
        column.name: [
            text
            for text, _ in Counter(first.text(column.name)).most_common(_MOST_EXAMPLES)
            if 0 < len(text) <= _LONGEST_CELL
        ]
        for column in profile.features[:_MOST_COLUMNS]
    }


def _least(values: Values, is_eligible: NDArray[np.bool_]) -> list[int]:
    eligible = np.flatnonzero(is_eligible)
    rows: list[int] = eligible[np.argsort(values[eligible], kind="stable")[:_MOST_MISTAKES]].tolist()
    return rows


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…"
