"""Trains one definition from one epoch to a later one, and says what came of it.

Whether a definition stops is decided here, after every epoch, so the size of a chunk cannot change it.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from keirin.errors import InputError
from keirin.learning.observed import DivergedError, Observed
from keirin.plugins import Definition
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.chunks.validator import Validator
from keirin_worker.runtime.errors import WorkerError


@dataclass(frozen=True, kw_only=True)
class Chunk:
    definition: Definition
    from_epoch: int
    to_epoch: int
    decision_epoch: int | None = None  # the next one at which the policy decides
    validate_every: int = 1
    best_epoch: int = 0
    best_merit: float = -math.inf
    best_log_loss: float = math.inf  # of the best epoch
    deadline: float = math.inf  # on time.monotonic()


@dataclass(kw_only=True)
class Epoch:
    number: int
    train_loss: float
    observed: Observed
    seconds: float  # of training and validating
    validation: dict[str, float] | None = None
    classes: list[dict[str, Any]] | None = None
    merit: float = -math.inf
    is_best: bool = False
    validation_seconds: float = 0.0
    checkpoint_seconds: float = 0.0


@dataclass(kw_only=True)
class Outcome:
    epochs: list[Epoch] = field(default_factory=list)
    weights: bytes | None = None  # of the best epoch, if that is one of these
    checkpoint: bytes | None = None  # unless the definition has ended
    measures: dict[str, float] | None = None
    predict_seconds: float = 0.0  # for one row
    ending: str | None = None  # why the definition has ended. With an `error`, what it was doing
    error: Exception | None = None
    is_refused: bool = False  # whether a limit has ended it

    @contextmanager
    def failing_as(self, stage: str, diverging_as: str | None = None) -> Iterator[None]:
        """Whatever goes wrong within is this definition's own failure, and the epochs before it stand."""
        try:
            yield
        except WorkerError:
            raise
        except Exception as error:
            self.ending = diverging_as if diverging_as and isinstance(error, DivergedError) else stage
            self.weights, self.error = None, error.with_traceback(None)  # whose frames would hold a device's memory


def run_chunk(
    chunk: Chunk,
    outcome: Outcome,
    make_learner: Callable[[], FoldedLearner],
    validator: Validator | None,
    should_wind_down: Callable[[], bool],
) -> None:
    """Without a validator it trains one shard's replica, since only the average of all is validated."""
    best_epoch, best, started = chunk.best_epoch, (chunk.best_merit, -chunk.best_log_loss), time.monotonic()
    with outcome.failing_as("could not be built"):
        learner = make_learner()
    to_restore = time.monotonic() - started
    for number in range(chunk.from_epoch + 1, chunk.to_epoch + 1):
        if outcome.ending or outcome.checkpoint:
            return
        with outcome.failing_as(f"failed in epoch {number}", f"diverged in epoch {number}"):
            epoch = _train(learner, number)
            if validator and _validates(chunk, epoch):
                outcome.predict_seconds = _validate(learner, epoch, validator)
            started = time.monotonic()
            if validator and (scores := epoch.validation):
                # A few rows are soon all right, long before the net has settled, so the log loss breaks a tie.
                standing = epoch.merit, -scores.get("log_loss", math.inf)
                if standing > best:
                    best_epoch, best, outcome.weights, epoch.is_best = number, standing, learner.weights(), True
                outcome.ending = _reason_to_stop(chunk, number, best_epoch, best[0], validator.scale.stop_at)
            is_last = (
                number == chunk.to_epoch or should_wind_down() or time.monotonic() + epoch.seconds > chunk.deadline
            )
            if is_last and not outcome.ending:
                outcome.checkpoint = learner.checkpoint()
            epoch.checkpoint_seconds, to_restore = to_restore + time.monotonic() - started, 0.0
            outcome.epochs.append(epoch)


def _train(learner: FoldedLearner, number: int) -> Epoch:
    started = time.monotonic()
    if not math.isfinite(loss := learner.train_epoch()):
        raise DivergedError("the loss is NaN or infinite; try a lower lr")
    return Epoch(number=number, train_loss=loss, observed=learner.observed, seconds=time.monotonic() - started)


def _validates(chunk: Chunk, epoch: Epoch) -> bool:
    """The first epoch does too, so that whatever has trained has a score. Where a chunk ends plays no part."""
    fixed = (1, chunk.decision_epoch, chunk.definition.last_epoch)
    is_near_deadline = time.monotonic() + 2 * epoch.seconds > chunk.deadline
    return epoch.number % chunk.validate_every == 0 or epoch.number in fixed or is_near_deadline


def _validate(learner: FoldedLearner, epoch: Epoch, validator: Validator) -> float:
    """Fill in the epoch's figures, and return the seconds that one row takes to predict."""
    started = time.monotonic()
    predicted = learner.predict_validation()
    row_seconds = epoch.observed.hidden_row_seconds + (time.monotonic() - started) / len(predicted)
    if not np.isfinite(predicted).all():
        raise DivergedError("its predictions are NaN or infinite; try a lower lr")
    epoch.validation, epoch.classes = validator.figures(predicted)
    if validator.scale.metric not in epoch.validation:
        raise InputError(f"{validator.scale.metric} is undefined on the validation part")
    epoch.merit = validator.merit(predicted, epoch.validation)
    epoch.validation_seconds = time.monotonic() - started
    epoch.seconds += epoch.validation_seconds
    return row_seconds


def _reason_to_stop(chunk: Chunk, epoch: int, best_epoch: int, best_merit: float, stop_at: float | None) -> str | None:
    patience = chunk.definition.training.patience
    if stop_at is not None and best_merit >= stop_at:
        return f"reached stop_at in epoch {epoch}"
    if epoch >= chunk.definition.last_epoch:
        return f"trained to its last epoch, {epoch}"
    if patience is not None and epoch - best_epoch >= patience:
        return f"out of patience: no better score since epoch {best_epoch}"
    return None
