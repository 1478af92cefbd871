"""What a learner saw of an epoch, beside its loss. No decision rests on any of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from keirin.data.encoded import Part
from keirin.metrics.scoring import Scorer, Values

N_SCORED = 2048  # training rows, for an epoch's train score

Trace = dict[str, Any]  # of an epoch under `debug`: its batches, and perhaps a graph, heatmaps and a fault


@dataclass(frozen=True, kw_only=True)
class Observed:
    n_rows: int = 0
    seconds: dict[str, float] = field(default_factory=dict)  # by phase
    train_score: float | None = None
    trace: Trace | None = None


def together(parts: Sequence[Observed]) -> Observed:
    """Of several folds or shards. The trace is the first one's."""
    scores = [part.train_score for part in parts if part.train_score is not None]
    return Observed(
        n_rows=sum(part.n_rows for part in parts),
        seconds={phase: sum(part.seconds[phase] for part in parts) for phase in parts[0].seconds},
        train_score=sum(scores) / len(scores) if scores else None,
        trace=parts[0].trace,
    )


def score_of_rows(part: Part, rows: Any, predicted: Values, metric: str, positive: int | None) -> float | None:
    task = "regression" if predicted.ndim == 1 else "binary" if predicted.shape[1] == 2 else "multiclass"
    judge = Scorer(part.labels[rows], task, positive, None if part.weights is None else part.weights[rows])
    try:
        return finite(judge.value(metric, predicted))
    except Exception:  # a plugin's metric may refuse a sample of rows, which is no fault of the definition
        return None


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


class DivergedError(Exception):
    def __init__(self, message: str, trace: Trace | None = None) -> None:
        super().__init__(message)
        self.trace = trace
