"""Scores a packed model on the test part, and gathers its insights from the same predictions."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from keirin.data.cells.table import Table
from keirin.data.cells.values import label_values
from keirin.metrics.by_class import by_class
from keirin.metrics.scoring import Scorer, Values
from keirin.model.bundle import Bundle
from keirin.model.manifest import Manifest
from keirin.model.predictor import Predictor
from keirin.store.models import INSIGHTS_VERSION
from keirin_worker.packing.insights import charts, mistakes
from keirin_worker.packing.insights.importance import importance
from keirin_worker.packing.insights.intervals import intervals
from keirin_worker.scheduler.time_budget import IMPORTANCE_ROWS, IMPORTANCE_SHARE_OF_TIME

Json = dict[str, Any]


def of_predictions(
    manifest: Manifest, baseline: Mapping[str, Any], scorer: Scorer, predicted: Values, *, part: str
) -> Json:
    """All that needs no raw rows."""
    decision_weights, has_classes = manifest.decision_weights, not scorer.target.is_regression
    scores = scorer.scores(predicted, decision_weights=decision_weights)
    trivial = scorer.scores(np.repeat([baseline["prediction"]], len(predicted), axis=0))
    metrics = {
        name: {"value": scores[name], **dict(zip(("low", "high"), ends or (None, None), strict=True))}
        | {"baseline": trivial.get(name)}
        for name, ends in intervals(scorer, predicted, scores, decision_weights).items()
    }
    return {
        "format_version": INSIGHTS_VERSION,
        "part": part,
        "rows": len(predicted),
        "metrics": metrics,
        "classes": by_class(scorer, predicted, decision_weights) if has_classes else None,
        "confusion": charts.confusion(scorer, predicted, decision_weights) if has_classes else None,
        "roc": charts.roc(scorer, predicted) if has_classes else None,
        "calibration": charts.calibration(scorer, predicted) if has_classes else None,
        "residuals": None if has_classes else charts.residuals(scorer, predicted),
        "importance": None,
        "mistakes": [],
        "examples": {},
    }


def of_test_part(
    bundle: Bundle,
    baseline: Mapping[str, Any],
    path: Path,
    *,
    device: str,
    budget: float | None,
    on_step: Callable[[], None],
) -> Json:
    """`budget` is the job's `time`."""
    predictor, manifest = Predictor(bundle, device=device, on_step=on_step), bundle.manifest
    profile, decision_weights = predictor.profile, manifest.decision_weights
    if profile.kind != "table":
        from keirin.data.files.batches import stored_batches

        scorer, predicted = predictor.scored_files(stored_batches(path))
        mistakes.add_files(worst := mistakes.worst(scorer, predicted, decision_weights), stored_batches(path))
        return of_predictions(manifest, baseline, scorer, predicted, part="test") | {"mistakes": list(worst.values())}

    table, started = Table.load(path), time.monotonic()
    scorer, predicted = predictor.scored(table)
    n_affordable = IMPORTANCE_ROWS / predictor.n_runs
    if budget is not None:
        rows_per_second = len(table) / (time.monotonic() - started)
        n_affordable = min(n_affordable, IMPORTANCE_SHARE_OF_TIME * budget * rows_per_second)
    if len(predicted) < len(table):
        table = table.take(np.flatnonzero(~np.isnan(label_values(table, profile))))
    mistakes.add_cells(worst := mistakes.worst(scorer, predicted, decision_weights), table, profile)
    effort: Json = {"n_affordable": n_affordable, "is_hurried": budget is not None, "on_step": on_step}
    return of_predictions(manifest, baseline, scorer, predicted, part="test") | {
        "importance": importance(predictor, table, scorer, predicted, **effort),
        "mistakes": list(worst.values()),
        "examples": mistakes.examples(table, profile),
    }
