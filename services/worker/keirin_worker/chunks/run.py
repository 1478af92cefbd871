"""Trains one definition from one epoch to a later one, and says what came of it.

Whether a definition stops is decided here, after every epoch, so the size of a chunk cannot change it.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from keirin.backbones import BackboneFile
from keirin.learning.memory import OUT_OF_MEMORY
from keirin.learning.observed import DivergedError, Observed
from keirin.planning.plan import Plan
from keirin.plugins import Definition
from keirin.store.tables import DefinitionRow, TaskRow
from keirin_worker.race.merit import MeritScale
from keirin_worker.runtime.errors import WorkerError, in_words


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
    stop_at: float | None = None  # a merit
    deadline: float = math.inf  # on time.monotonic()

    @classmethod
    def of(
        cls, task: TaskRow, row: DefinitionRow, plan: Plan, *, deadline: float, best_log_loss: float = math.inf
    ) -> Self:
        assert task.to_epoch
        return cls(
            definition=row.spec,
            from_epoch=row.epoch,
            to_epoch=task.to_epoch,
            decision_epoch=task.decision_epoch,
            validate_every=plan.race.validate_every,
            best_epoch=row.best_epoch,
            best_merit=row.best_merits[-1] if row.best_merits else -math.inf,
            stop_at=MeritScale.of(plan).stop_at,
            best_log_loss=best_log_loss,
            deadline=deadline,
        )


@dataclass(kw_only=True)
class Epoch:
    number: int
    train_loss: float | None
    observed: Observed
    seconds: float  # of training and validating
    validation: dict[str, float] | None = None
    classes: list[dict[str, Any]] | None = None
    merit: float = -math.inf
    log_loss: float = math.inf  # breaks a tie: a few rows are soon all right, long before a net has settled
    is_best: bool = False
    ending: str | None = None  # if the definition itself says that this epoch is its last
    predict_seconds: float = 0.0  # for one row
    validation_seconds: float = 0.0
    checkpoint_seconds: float = 0.0


@dataclass(kw_only=True)
class Outcome:
    epochs: list[Epoch] = field(default_factory=list)
    weights: bytes | None = None  # of the best epoch, if that is one of these
    checkpoint: bytes | None = None  # unless the definition has ended
    measures: dict[str, float] | None = None
    backbones: Sequence[BackboneFile] = ()  # that the chunk has used, and of which its job has no copy yet
    predict_seconds: float = 0.0  # for one row
    ending: str | None = None  # why the definition has ended. With an `error`, what it was doing
    error: Exception | None = None
    output: str = ""  # that a user's own code has printed
    is_refused: bool = False  # whether a limit has ended it

    @property
    def ran_out_of_memory(self) -> bool:
        died_of_it = self.error is not None and in_words(self.error) == OUT_OF_MEMORY  # a rank passes on only words
        return died_of_it or any(epoch.observed.ran_out_of_memory for epoch in self.epochs)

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


class Trainer(Protocol):
    """Whatever trains a definition: a family's learners, or a user's own code."""

    def train(self, number: int) -> Epoch | str:
        """The epoch, with its scores if it validated. Or why the definition has ended without it."""

    def weights(self) -> bytes: ...

    def checkpoint(self) -> bytes: ...


def run_chunk(
    chunk: Chunk, outcome: Outcome, make_trainer: Callable[[], Trainer], should_wind_down: Callable[[], bool]
) -> None:
    best_epoch, best, started = chunk.best_epoch, (chunk.best_merit, -chunk.best_log_loss), time.monotonic()
    with outcome.failing_as("could not be built"):
        trainer = make_trainer()
    to_restore = time.monotonic() - started
    for number in range(chunk.from_epoch + 1, chunk.to_epoch + 1):
        if outcome.ending or outcome.checkpoint:
            return
        with outcome.failing_as(f"failed in epoch {number}", f"diverged in epoch {number}"):
            if isinstance(epoch := trainer.train(number), str):
                outcome.ending = epoch
                return
            started = time.monotonic()
            if epoch.validation:
                outcome.predict_seconds = epoch.predict_seconds
                if (standing := (epoch.merit, -epoch.log_loss)) > best:
                    best_epoch, best, epoch.is_best = number, standing, True
                    outcome.weights = trainer.weights()
                outcome.ending = epoch.ending or _reason_to_stop(chunk, number, best_epoch, best[0])
            is_last = (
                number == chunk.to_epoch or should_wind_down() or time.monotonic() + epoch.seconds > chunk.deadline
            )
            if is_last and not outcome.ending:
                outcome.checkpoint = trainer.checkpoint()
            epoch.checkpoint_seconds, to_restore = to_restore + time.monotonic() - started, 0.0
            outcome.epochs.append(epoch)


def _reason_to_stop(chunk: Chunk, epoch: int, best_epoch: int, best_merit: float) -> str | None:
    patience = chunk.definition.training.patience
    if chunk.stop_at is not None and best_merit >= chunk.stop_at:
        return f"reached stop_at in epoch {epoch}"
    if epoch >= chunk.definition.last_epoch:
        return f"trained to its last epoch, {epoch}"
    if patience is not None and epoch - best_epoch >= patience:
        return f"stopped improving after epoch {best_epoch}"
    return None
