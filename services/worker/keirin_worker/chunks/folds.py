"""k-fold validation: one learner for each fold, trained side by side, and scored on the rows that each never saw."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.learning.observed import Observed, together
from keirin_worker.runtime.errors import Learner


class FoldedLearner:
    def __init__(self, learners: Sequence[Learner]) -> None:
        self._learners = learners

    @property
    def ran_out_of_memory(self) -> bool:
        return any(learner.ran_out_of_memory for learner in self._learners)

    @property
    def n_bytes(self) -> int:
        return sum(learner.n_bytes for learner in self._learners)

    @property
    def hidden_row_seconds(self) -> float:
        return self._learners[0].hidden_row_seconds

    @property
    def observed(self) -> Observed:
        return together([learner.observed for learner in self._learners])

    @property
    def validation_loss(self) -> float:
        return sum(learner.validation_loss for learner in self._learners) / len(self._learners)

    def train_epoch(self, on_step: Callable[[], None]) -> float:
        return sum(learner.train_epoch(on_step) for learner in self._learners) / len(self._learners)

    def predict_validation(self, on_step: Callable[[], None] = lambda: None) -> NDArray[np.float64]:
        return np.concatenate([learner.predict_validation(on_step) for learner in self._learners])

    def weights(self) -> bytes:
        return self._together("weights", [learner.weights() for learner in self._learners])

    def checkpoint(self) -> bytes:
        return self._together("checkpoint", [learner.checkpoint() for learner in self._learners])

    def restore(self, checkpoint: bytes) -> None:
        arrays, header = tensorfile.loads("checkpoint", checkpoint)
        for fold, learner in enumerate(self._learners):
            ours = tensorfile.under(f"fold{fold}.", arrays)
            learner.restore(tensorfile.dumps("checkpoint", ours, epoch=header["epoch"]))

    @staticmethod
    def _together(kind: str, contents: Sequence[bytes]) -> bytes:
        arrays: dict[str, NDArray[Any]] = {}
        for fold, content in enumerate(contents):
            ours, header = tensorfile.loads(kind, content)
            arrays |= {f"fold{fold}.{name}": array for name, array in ours.items()}
        return tensorfile.dumps(kind, arrays, **header, folds=len(contents))
