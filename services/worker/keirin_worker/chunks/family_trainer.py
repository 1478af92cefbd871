"""Trains a definition with its family's learners, and scores their predictions for the validation rows."""

import math
import time

import numpy as np

from keirin.errors import InputError
from keirin.learning.observed import DivergedError
from keirin.metrics.scoring import Values
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.chunks.run import Chunk, Epoch
from keirin_worker.chunks.validator import Validator


class FamilyTrainer:
    """Without a validator it trains one shard's replica, since only the average of all is validated."""

    def __init__(self, learner: FoldedLearner, chunk: Chunk, validator: Validator | None) -> None:
        self._learner, self._chunk, self._validator = learner, chunk, validator
        self._predicted: Values | None = None

    def train(self, number: int) -> Epoch:
        started = time.monotonic()
        if not math.isfinite(loss := self._learner.train_epoch()):
            raise DivergedError("the loss is NaN or infinite; try a lower lr")
        seconds = time.monotonic() - started
        epoch = Epoch(number=number, train_loss=loss, observed=self._learner.observed, seconds=seconds)
        if self._validator and self._is_due(epoch):
            self._validate(epoch, self._validator)
        return epoch

    def weights(self) -> bytes:
        return self._learner.weights(self._predicted)

    def checkpoint(self) -> bytes:
        return self._learner.checkpoint()

    def _is_due(self, epoch: Epoch) -> bool:
        """The first epoch validates too, so that whatever has trained has a score. Where a chunk ends plays no part."""
        chunk = self._chunk
        fixed = (1, chunk.decision_epoch, chunk.definition.last_epoch)
        is_near_deadline = time.monotonic() + 2 * epoch.seconds > chunk.deadline
        return epoch.number % chunk.validate_every == 0 or epoch.number in fixed or is_near_deadline

    def _validate(self, epoch: Epoch, validator: Validator) -> None:
        started = time.monotonic()
        self._predicted = predicted = self._learner.predict_validation()
        epoch.predict_seconds = epoch.observed.hidden_row_seconds + (time.monotonic() - started) / len(predicted)
        if not np.isfinite(predicted).all():
            raise DivergedError("its predictions are NaN or infinite; try a lower lr")
        epoch.validation, epoch.classes = validator.figures(predicted)
        if validator.scale.metric not in epoch.validation:
            raise InputError(f"{validator.scale.metric} is undefined on the validation part")
        epoch.merit = validator.merit(predicted, epoch.validation)
        epoch.log_loss = epoch.validation.get("log_loss", math.inf)
        epoch.validation_seconds = time.monotonic() - started
        epoch.seconds += epoch.validation_seconds
