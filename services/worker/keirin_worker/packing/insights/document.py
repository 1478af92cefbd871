"""Scores a packed model on the test part, and gathers its insights from the same predictions."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from keirin.data.cells.table import Table
from keirin.metrics.by_class import by_class
from keirin.metrics.uncertainty import Scored, beats, intervals
from keirin.model.bundle import Bundle
from keirin.model.evaluation import Evaluation
from keirin.model.manifest import Manifest
from keirin.model.predictor import Predictor
from keirin.store.models import INSIGHTS_VERSION
from keirin_worker.packing.insights import charts, mistakes
from keirin_worker.packing.insights.importance import importance
from keirin_worker.scheduler.time_budget import IMPORTANCE_ROWS, IMPORTANCE_SHARE_OF_TIME

Json = dict[str, Any]


def of_predictions(manifest: Manifest, baseline: Mapping[str, Any], scored: Scored, *, part: str) -> Json:
    """All that needs no raw rows."""
    scorer, predicted, decision_weights = scored.scorer, scored.predicted, scored.decision_weights
    has_classes, ends = not scorer.target.is_regression, intervals(scored)
    has_one_class = has_classes and not scorer.target.is_multilabel
    trivial = replace(
        scored, predicted=np.repeat([baseline["prediction"]], len(predicted), axis=0), decision_weights=None
    )
    metrics = {
        name: {"value": value, **dict(zip(("low", "high"), ends[name] or (None, None), strict=True))}
        | {"baseline": trivial.scores.get(name)}
        for name, value in scored.scores.items()
    }
    return {
        "format_version": INSIGHTS_VERSION,
        "part": part,
        "rows": len(predicted),
        "metrics": metrics,
        "beats_baseline": beats(scored, trivial, manifest.metric, ends.get(manifest.metric)),
        "classes": by_class(scorer, predicted, decision_weights) if has_classes else None,
        "confusion": charts.confusion(scorer, predicted, decision_weights) if has_one_class else None,
        "roc": charts.roc(scorer, predicted) if has_classes else None,
        "precision_recall": charts.precision_recall(scorer, predicted, decision_weights),
        "calibration": charts.calibration(scorer, predicted) if has_one_class else None,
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

        scored = Evaluation.of_files(predictor, stored_batches(path)).scored
        worst = mistakes.worst(scored.scorer, scored.predicted, decision_weights)
        mistakes.add_files(worst, stored_batches(path))
        return of_predictions(manifest, baseline, scored, part="test") | {"mistakes": list(worst.values())}

    table, started = Table.load(path), time.monotonic()
    evaluation = Evaluation.of_table(predictor, table)
    scorer, predicted = evaluation.scored.scorer, evaluation.scored.predicted
    n_affordable = IMPORTANCE_ROWS / predictor.n_runs
    if budget is not None:
        rows_per_second = len(table) / (time.monotonic() - started)
        n_affordable = min(n_affordable, IMPORTANCE_SHARE_OF_TIME * budget * rows_per_second)
    if len(predicted) < len(table):
        table = table.take(np.flatnonzero(evaluation.is_labelled))
    mistakes.add_cells(worst := mistakes.worst(scorer, predicted, decision_weights), table, profile)
    effort: Json = {"n_affordable": n_affordable, "is_hurried": budget is not None, "on_step": on_step}
    return of_predictions(manifest, baseline, evaluation.scored, part="test") | {
        "importance": importance(predictor, table, scorer, predicted, **effort),
        "mistakes": list(worst.values()),
        "examples": mistakes.examples(table, profile),
    }
