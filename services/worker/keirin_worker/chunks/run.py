"""Trains one definition from one epoch to a later one, and says what came of it.

Whether a definition stops is decided here, after every epoch, so the size of a chunk cannot change it.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from keirin.errors import InputError, printable
from keirin.families.pretrained import UnavailableError
from keirin.learning.observed import DivergedError, Observed, Trace, finite
from keirin.nets.devices import is_out_of_memory
from keirin.spec.records import Training
from keirin.statuses import DefinitionStatus
from keirin_worker.chunks.validator import Validator
from keirin_worker.race.merit import Scale
from keirin_worker.runtime.errors import Learner, TooFewDevicesError, WorkerError

_LOSS_IS_NOT_FINITE = "the loss is NaN or infinite; try a lower lr"
_OUT_OF_MEMORY = "out of memory"


@dataclass(frozen=True, kw_only=True)
class Chunk:
    training: Training
    scale: Scale
    max_epochs: int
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
    n_bytes: int = 0
    validation: dict[str, float] | None = None
    validation_loss: float | None = None
    classes: list[dict[str, Any]] | None = None
    is_best: bool = False
    validation_seconds: float = 0.0
    checkpoint_seconds: float = 0.0


@dataclass(kw_only=True)
class Outcome:
    epochs: list[Epoch] = field(default_factory=list)
    weights: bytes | None = None  # of the best epoch, if that is one of these
    checkpoint: bytes | None = None  # unless the definition has ended
    features: bytes | None = None  # of a chunk that computed a piece of them instead
    backbone: bytes | None = None
    measures: dict[str, float] | None = None
    predict_seconds: float = 0.0  # for one row
    ending: tuple[DefinitionStatus, str] | None = None
    ran_out_of_memory: bool = False
    lacked_devices: bool = False
    lacked_backbone: str | None = None  # why
    last_trace: Trace | None = None  # of the epoch in which a watch stopped it


def run_chunk(
    chunk: Chunk,
    make_learner: Callable[[], Learner],
    *,
    validator: Validator,
    on_step: Callable[[], None] = lambda: None,
    should_wind_down: Callable[[], bool] = lambda: False,
) -> Outcome:
    """Whatever goes wrong is this definition's own failure, and the epochs before it stand."""
    outcome, stage = Outcome(), "could not be built"
    best_epoch, best = chunk.best_epoch, (chunk.best_merit, -chunk.best_log_loss)
    try:
        started = time.monotonic()
        learner = make_learner()
        to_restore = time.monotonic() - started
        for number in range(chunk.from_epoch + 1, chunk.to_epoch + 1):
            stage = f"failed in epoch {number}"
            epoch = _train(learner, number, on_step)
            if _validates(chunk, epoch):
                outcome.predict_seconds = _validate(learner, epoch, chunk.scale.metric, validator, on_step)
            outcome.ran_out_of_memory, started = learner.ran_out_of_memory, time.monotonic()
            if (scores := epoch.validation) is not None:
                # A few rows are soon all right, long before the net has settled, so the log loss breaks a tie.
                standing = chunk.scale.sign * scores[chunk.scale.metric], -scores.get("log_loss", math.inf)
                if standing > best:
                    best_epoch, best, outcome.weights, epoch.is_best = number, standing, learner.weights(), True
            epoch.checkpoint_seconds, to_restore = to_restore + time.monotonic() - started, 0.0
            outcome.epochs.append(epoch)
            if scores is not None and (reason := _reason_to_stop(chunk, number, best_epoch, best[0])):
                outcome.ending = (DefinitionStatus.COMPLETED, reason)
                return outcome
            if should_wind_down() or time.monotonic() + epoch.seconds > chunk.deadline:
                break
        started = time.monotonic()
        outcome.checkpoint = learner.checkpoint()
        outcome.epochs[-1].checkpoint_seconds += time.monotonic() - started
    except DivergedError as error:
        fail(outcome, f"diverged in epoch {chunk.from_epoch + len(outcome.epochs) + 1}", error)
    except Exception as error:
        fail(outcome, stage, error)
    return outcome


def run_shard(chunk: Chunk, make_learner: Callable[[], Learner], *, on_step: Callable[[], None]) -> Outcome:
    """One epoch of one replica. Only the average of all is validated."""
    outcome, stage = Outcome(), "could not be built"
    try:
        learner = make_learner()
        stage = f"failed in epoch {chunk.to_epoch}"
        outcome.epochs.append(_train(learner, chunk.to_epoch, on_step))
        outcome.checkpoint, outcome.ran_out_of_memory = learner.checkpoint(), learner.ran_out_of_memory
    except DivergedError as error:
        fail(outcome, f"diverged in epoch {chunk.to_epoch}", error)
    except Exception as error:
        fail(outcome, stage, error)
    return outcome


def fail(outcome: Outcome, stage: str, error: Exception) -> None:
    if isinstance(error, WorkerError):
        raise error
    outcome.weights, outcome.ending = None, (DefinitionStatus.FAILED, f"{stage}: {in_words(error)}")
    outcome.ran_out_of_memory |= in_words(error) == _OUT_OF_MEMORY
    outcome.lacked_devices = isinstance(error, TooFewDevicesError)
    outcome.lacked_backbone = str(error) if isinstance(error, UnavailableError) else None
    outcome.last_trace = error.trace if isinstance(error, DivergedError) else None


def _train(learner: Learner, number: int, on_step: Callable[[], None]) -> Epoch:
    started = time.monotonic()
    loss = learner.train_epoch(on_step)
    if not math.isfinite(loss):
        raise DivergedError(_LOSS_IS_NOT_FINITE)
    seconds = time.monotonic() - started
    return Epoch(number=number, train_loss=loss, observed=learner.observed, seconds=seconds, n_bytes=learner.n_bytes)


def _validates(chunk: Chunk, epoch: Epoch) -> bool:
    """The first epoch does too, so that whatever has trained has a score. Where a chunk ends plays no part."""
    fixed = (1, chunk.decision_epoch, chunk.max_epochs, chunk.training.epochs)
    is_near_deadline = time.monotonic() + 2 * epoch.seconds > chunk.deadline
    return epoch.number % chunk.validate_every == 0 or epoch.number in fixed or is_near_deadline


def _validate(learner: Learner, epoch: Epoch, metric: str, validator: Validator, on_step: Callable[[], None]) -> float:
    """Fill in the epoch's figures, and return the seconds that one row takes to predict."""
    started = time.monotonic()
    predicted = learner.predict_validation(on_step)
    row_seconds = learner.hidden_row_seconds + (time.monotonic() - started) / len(predicted)
    if not np.isfinite(predicted).all():
        raise DivergedError("its predictions are NaN or infinite; try a lower lr")
    epoch.validation, epoch.classes = validator.figures(predicted)
    if metric not in epoch.validation:
        raise InputError(f"{metric} is undefined on the validation part")
    epoch.validation_loss, epoch.validation_seconds = finite(learner.validation_loss), time.monotonic() - started
    epoch.seconds += epoch.validation_seconds
    return row_seconds


def _reason_to_stop(chunk: Chunk, epoch: int, best_epoch: int, best_merit: float) -> str | None:
    patience = chunk.training.patience
    if chunk.scale.stop_at is not None and best_merit >= chunk.scale.stop_at:
        return f"reached stop_at in epoch {epoch}"
    if epoch in (chunk.max_epochs, chunk.training.epochs):
        return f"trained to its last epoch, {epoch}"
    if patience is not None and epoch - best_epoch >= patience:
        return f"out of patience: no better score since epoch {best_epoch}"
    return None


def in_words(error: Exception) -> str:
    message = printable(str(error).strip().partition("\n")[0][:300]).rstrip(".")
    if is_out_of_memory(error):
        return _OUT_OF_MEMORY
    return message if isinstance(error, InputError | DivergedError) else f"{type(error).__name__}: {message}"
