"""The base of learners that have their epochs trained elsewhere, and keep the result in a learner of their own."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from keirin.learning.observed import Observed
from keirin_worker.runtime.errors import Learner


class Delegating:
    hidden_row_seconds = 0.0

    def __init__(self, own: Learner) -> None:
        self._own, self.observed = own, Observed()
        self._others_ran_out_of_memory = False

    @property
    def ran_out_of_memory(self) -> bool:
        return self._others_ran_out_of_memory or self._own.ran_out_of_memory

    @property
    def n_bytes(self) -> int:
        return self._own.n_bytes

    @property
    def validation_loss(self) -> float:
        return self._own.validation_loss

    def predict_validation(self, on_step: Callable[[], None] = lambda: None) -> NDArray[np.float64]:
        return self._own.predict_validation(on_step)

    def weights(self) -> bytes:
        return self._own.weights()

    def checkpoint(self) -> bytes:
        return self._own.checkpoint()

    def restore(self, checkpoint: bytes) -> None:
        self._own.restore(checkpoint)
