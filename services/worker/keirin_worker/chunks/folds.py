"""All that a chunk sees of a definition: a learner for each fold, trained side by side, and stored as one."""

import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.errors import InputError
from keirin.learning.observed import Observed, together
from keirin.losses.arrays import mean_loss
from keirin.model.members import PREDICTED, by_fold, checked_outputs, dump_folds
from keirin.plugins import Fold, Learner
from keirin.plugins.learner import Arrays


class FoldedLearner:
    def __init__(self, learners: Sequence[Learner], folds: Sequence[Fold], *, loss: str) -> None:
        self.epoch, self.observed = 0, Observed()
        self._learners, self._folds, self._loss = learners, folds, loss

    def train_epoch(self) -> float:
        epoch = self.epoch + 1
        loss, self.observed = self._train(epoch)
        self.epoch = epoch
        return loss

    def predict_validation(self) -> NDArray[np.float64]:
        """Each row by the fold that never saw it."""
        predicted, seen = [], []
        for learner, fold in zip(self._learners, self._folds, strict=True):
            outputs = checked_outputs(learner.validate(), len(fold.validation.labels), fold.target)
            seen.append(observed := _observed(learner) or Observed())
            with np.errstate(all="ignore"):  # the caller reports outputs that are not finite
                predicted.append(fold.target.predictions(outputs))
                if observed.validation_loss is None:
                    observed.validation_loss = mean_loss(self._loss, outputs, fold.validation, fold.target)
        of_all = together(seen)
        self.observed.validation_loss = of_all.validation_loss
        self.observed.ran_out_of_memory |= of_all.ran_out_of_memory
        return np.ascontiguousarray(np.concatenate(predicted))  # as a recording holds them: sums follow the layout

    def weights(self, predicted: NDArray[np.float64] | None = None) -> bytes:
        """With what `predict_validation` gave, packing need not predict those rows again."""
        beside = None if predicted is None else {PREDICTED: predicted}
        return dump_folds("weights", self._weights_by_fold(), beside)

    def checkpoint(self) -> bytes:
        return dump_folds("checkpoint", [learner.checkpoint() for learner in self._learners], epoch=self.epoch)

    def restore(self, checkpoint: bytes, folds: slice = slice(None)) -> None:
        """`folds` are those of the checkpoint that this learner has."""
        arrays, header = tensorfile.loads("checkpoint", checkpoint)
        for learner, own in zip(self._learners, by_fold(arrays, header)[folds], strict=True):
            learner.restore(own)
        self.epoch = header["epoch"]

    def _weights_by_fold(self) -> list[Arrays]:
        return [learner.weights() for learner in self._learners]

    def _train(self, epoch: int) -> tuple[float, Observed]:
        losses, seen = zip(*(self._train_fold(fold, epoch) for fold in range(len(self._folds))), strict=True)
        return sum(losses) / len(losses), together(seen)

    def _train_fold(self, fold: int, epoch: int) -> tuple[float, Observed]:
        learner, started = self._learners[fold], time.monotonic()
        if (loss := learner.train_epoch(epoch)) is None:
            raise InputError("its family's train_epoch returned None, and must return the training loss")
        n_rows, seconds = len(self._folds[fold].train.labels), {"training": time.monotonic() - started}
        return float(loss), _observed(learner) or Observed(n_rows=n_rows, seconds=seconds)


def _observed(learner: Learner) -> Observed | None:
    """Only Keirin's own learners tell it."""
    observed = getattr(learner, "observed", None)
    return observed if isinstance(observed, Observed) else None
