"""A train worker whose epochs take no time: `python -m benchmarks.no_op_worker SLOTS`.

Only `train_epoch` and the net are left out. Claims, checkpoints, scores, commits and packing are the product's.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.learning.observed import Observed
from keirin.learning.seeds import derive_seed
from keirin.nets.training.learner import NetLearner
from keirin.settings import Settings
from keirin_worker.chunks import learner_factory
from keirin_worker.runtime.supervisor import serve


class NoOpLearner:
    ran_out_of_memory = False
    n_bytes = 0
    hidden_row_seconds = validation_loss = 0.0
    observed = Observed()
    _weights: bytes | None = None  # of one real net, since every definition has the same shape

    def __init__(self, definition: Any, data: Any, **options: Any) -> None:
        NoOpLearner._weights = self._weights or NetLearner(definition, data, **options).weights()
        self._name, self._n_rows, self._epoch = definition.name, len(data.validation.labels), 0

    def train_epoch(self, on_step: Any) -> float:
        on_step()
        self._epoch += 1
        return 1.0

    def predict_validation(self, on_step: Any) -> NDArray[np.float64]:
        guess = np.random.default_rng(derive_seed(self._name, self._epoch)).random(self._n_rows)
        return np.stack([guess, 1 - guess], axis=1)

    def weights(self) -> bytes | None:
        return self._weights

    def checkpoint(self) -> bytes:
        return tensorfile.dumps("checkpoint", {}, epoch=self._epoch)

    def restore(self, checkpoint: bytes) -> None:
        self._epoch = tensorfile.loads("checkpoint", checkpoint)[1]["epoch"]


if __name__ == "__main__":
    vars(learner_factory)["NetLearner"] = NoOpLearner
    serve(Settings.from_environment(), queues=["train"], n_slots=int(sys.argv[1]))
