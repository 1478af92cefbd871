"""Trains one definition from one epoch to a later one, and says what came of it.

Whether a definition stops is decided here, after every epoch, so the size of a chunk cannot change it.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from keirin.errors import InputError, printable
from keirin.families.pretrained import UnavailableError
from keirin.spec.records import Training
from keirin.statuses import DefinitionStatus
from keirin_worker.scale import Scale
from keirin_worker.training.devices import is_out_of_memory
from keirin_worker.training.learner import Learner, TooFewDevicesError, WorkerError

_LOSS_IS_NOT_FINITE = "the loss is NaN or infinite; try a lower lr"
_OUT_OF_MEMORY = "out of memory"


@dataclass(frozen=True, kw_only=True)
class Chunk:
    training: Training
    scale: Scale
    max_epochs: int
    from_epoch: int
    to_epoch: int
    best_epoch: int = 0
    best_merit: float = -math.inf
    best_log_loss: float = math.inf  # of the best epoch
    deadline: float = math.inf  # on time.monotonic()


@dataclass(frozen=True, kw_only=True)
class Epoch:
    number: int
    train_loss: float
    validation: dict[str, float]
    is_best: bool
    seconds: float
    n_bytes: int = 0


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


class _DivergedError(Exception):
    pass


def run_chunk(
    chunk: Chunk,
    make_learner: Callable[[], Learner],
    *,
    score: Callable[[NDArray[np.float64]], dict[str, float]],
    on_step: Callable[[], None] = lambda: None,
    should_wind_down: Callable[[], bool] = lambda: False,
) -> Outcome:
    """Whatever goes wrong is this definition's own failure, and the epochs before it stand."""
    outcome = Outcome()
    stage = "could not be built"
    best_epoch, best_merit, best_log_loss = chunk.best_epoch, chunk.best_merit, chunk.best_log_loss
    try:
        learner = make_learner()
        for number in range(chunk.from_epoch + 1, chunk.to_epoch + 1):
            stage, started = f"failed in epoch {number}", time.monotonic()
            loss, validation, outcome.predict_seconds = _train_and_validate(learner, chunk.scale.metric, score, on_step)
            outcome.ran_out_of_memory = learner.ran_out_of_memory
            merit = chunk.scale.sign * validation[chunk.scale.metric]
            # A few rows are soon all right, long before the net has settled, so the log loss breaks a tie.
            log_loss = validation.get("log_loss", math.inf)
            if (merit, -log_loss) > (best_merit, -best_log_loss):
                best_epoch, best_merit, best_log_loss, outcome.weights = number, merit, log_loss, learner.weights()
            seconds = time.monotonic() - started
            outcome.epochs.append(
                Epoch(
                    number=number,
                    train_loss=loss,
                    validation=validation,
                    is_best=best_epoch == number,
                    seconds=seconds,
                    n_bytes=learner.n_bytes,
                )
            )
            if reason := _reason_to_stop(chunk, number, best_epoch, best_merit):
                outcome.ending = (DefinitionStatus.COMPLETED, reason)
                return outcome
            if should_wind_down() or time.monotonic() + seconds > chunk.deadline:
                break
        outcome.checkpoint = learner.checkpoint()
    except Exception as error:
        if isinstance(error, _DivergedError):
            stage = f"diverged in epoch {chunk.from_epoch + len(outcome.epochs) + 1}"
        fail(outcome, stage, error)
    return outcome


def run_shard(chunk: Chunk, make_learner: Callable[[], Learner], *, on_step: Callable[[], None]) -> Outcome:
    """One epoch of one replica. Only the average of all is validated."""
    outcome, stage = Outcome(), "could not be built"
    try:
        learner = make_learner()
        stage, started = f"failed in epoch {chunk.to_epoch}", time.monotonic()
        loss = learner.train_epoch(on_step)
        if not math.isfinite(loss):
            stage = f"diverged in epoch {chunk.to_epoch}"
            raise _DivergedError(_LOSS_IS_NOT_FINITE)
        seconds = time.monotonic() - started
        outcome.epochs.append(
            Epoch(number=chunk.to_epoch, train_loss=loss, validation={}, is_best=False, seconds=seconds)
        )
        outcome.checkpoint, outcome.ran_out_of_memory = learner.checkpoint(), learner.ran_out_of_memory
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


def _train_and_validate(
    learner: Learner,
    metric: str,
    score: Callable[[NDArray[np.float64]], dict[str, float]],
    on_step: Callable[[], None],
) -> tuple[float, dict[str, float], float]:
    loss = learner.train_epoch(on_step)
    if not math.isfinite(loss):
        raise _DivergedError(_LOSS_IS_NOT_FINITE)
    started = time.monotonic()
    predicted = learner.predict_validation(on_step)
    row_seconds = learner.hidden_row_seconds + (time.monotonic() - started) / len(predicted)
    if not np.isfinite(predicted).all():
        raise _DivergedError("its predictions are NaN or infinite; try a lower lr")
    validation = score(predicted)
    if metric not in validation:
        raise InputError(f"{metric} is undefined on the validation part")
    return loss, validation, row_seconds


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
    return message if isinstance(error, InputError | _DivergedError) else f"{type(error).__name__}: {message}"
