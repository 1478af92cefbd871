"""`devices: N`: the slot's own learners validate and store, and its pool of ranks trains each fold's epochs."""

from collections.abc import Callable, Mapping
from typing import Any

from keirin import tensorfile
from keirin.learning.observed import Observed
from keirin_worker.chunks.folds import FoldedLearner

OnRanks = Callable[[int, bytes], tuple[Mapping[str, Any], bytes]]  # fold and checkpoint, to result and checkpoint


class ParallelLearner(FoldedLearner):
    def __init__(self, *arguments: Any, on_ranks: OnRanks, loss: str) -> None:
        super().__init__(*arguments, loss=loss)
        self._on_ranks = on_ranks

    def _train_fold(self, fold: int, epoch: int) -> tuple[float, Observed]:
        learner = self._learners[fold]
        result, checkpoint = self._on_ranks(fold, tensorfile.dumps("checkpoint", learner.checkpoint(), epoch=epoch - 1))
        learner.restore(tensorfile.loads("checkpoint", checkpoint)[0])
        return result["loss"], Observed(**result["observed"])
