"""A train worker whose epochs take no time: `python -m benchmarks.no_op_worker SLOTS`.

Only `train_epoch` and the net are left out. Claims, checkpoints, scores, commits and packing are the product's.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.learning.context import ChunkContext
from keirin.learning.observed import Observed
from keirin.learning.seeds import derive_seed
from keirin.nets.training import learner
from keirin.nets.training.learner import NetLearner
from keirin.plugins import Definition, Fold
from keirin.plugins.learner import Arrays
from keirin.settings import Settings
from keirin_worker.runtime.supervisor import serve


class NoOpLearner:
    _weights: Arrays | None = None  # of one real net, since every definition has the same shape

    def __init__(self, definition: Definition, fold: Fold, context: ChunkContext, **options: Any) -> None:
        NoOpLearner._weights = self._weights or NetLearner(definition, fold, context, **options).weights()
        self.observed = Observed(validation_loss=0.0)
        self._name, self._n_rows, self._on_step = definition.name, len(fold.validation.labels), context.on_step
        self._epoch = 0

    def train_epoch(self, epoch: int) -> float:
        self._on_step()
        self._epoch = epoch
        return 1.0

    def validate(self) -> NDArray[np.float64]:
        guess = np.random.default_rng(derive_seed(self._name, self._epoch)).random(self._n_rows)
        return np.log(np.stack([guess, 1 - guess], axis=1))

    def weights(self) -> Arrays | None:
        return self._weights

    def checkpoint(self) -> Arrays:
        return {}

    def restore(self, checkpoint: Arrays) -> None:
        pass


if __name__ == "__main__":
    vars(learner)["NetLearner"] = NoOpLearner
    serve(Settings.from_environment(), queues=["train"], n_slots=int(sys.argv[1]))
