"""What a learner may tell of its last epoch beside the loss, as its attribute `observed`. No result rests on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

N_SCORED = 2048  # training rows, for an epoch's train score

Trace = dict[str, Any]  # of an epoch under `debug`: its batches, and perhaps a graph, heatmaps and a fault


@dataclass(kw_only=True)
class Observed:
    n_rows: int = 0
    n_bytes: int = 0  # that a family of raw bytes trained on, padding aside
    seconds: dict[str, float] = field(default_factory=dict)  # by phase
    train_score: float | None = None
    validation_loss: float | None = None
    hidden_row_seconds: float = 0.0  # what a model spends on a row beyond `validate`, which may reuse earlier work
    ran_out_of_memory: bool = False  # so that it had to split batches, which changes the result's last digits
    trace: Trace | None = None


def together(parts: Sequence[Observed]) -> Observed:
    """Of several folds or shards. The trace is the first one's."""
    phases = dict.fromkeys(phase for part in parts for phase in part.seconds)  # which differ between kinds of worker
    return Observed(
        n_rows=sum(part.n_rows for part in parts),
        n_bytes=sum(part.n_bytes for part in parts),
        seconds={phase: sum(part.seconds.get(phase, 0.0) for part in parts) for phase in phases},
        train_score=_mean([part.train_score for part in parts]),
        validation_loss=_mean([part.validation_loss for part in parts]),
        hidden_row_seconds=parts[0].hidden_row_seconds,
        ran_out_of_memory=any(part.ran_out_of_memory for part in parts),
        trace=parts[0].trace,
    )


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None and math.isfinite(value)]
    return sum(known) / len(known) if known else None


class DivergedError(Exception):
    def __init__(self, message: str, trace: Trace | None = None) -> None:
        super().__init__(message)
        self.trace = trace
