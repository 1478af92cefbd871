"""`shards: N`: each epoch, N replicas start from one checkpoint, train on their own rows, and are averaged.

This is local SGD (Stich, 2019) with a round for each epoch. The replicas never meet, so they can be separate
chunks on any workers at any times.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keirin import tensorfile
from keirin.learning.observed import Observed, together
from keirin_worker.chunks.folds import FoldedLearner


@dataclass(frozen=True)
class Replica:
    checkpoint: bytes
    train_loss: float
    observed: Observed


class AveragingLearner(FoldedLearner):
    """`ready` holds replicas by epoch and shard. Any other, such as one that was lost, is trained here."""

    def __init__(
        self,
        *arguments: Any,
        of_shard: Callable[[int], FoldedLearner],
        sizes: Sequence[int],
        ready: Mapping[tuple[int, int], Replica],
        loss: str,
    ) -> None:
        super().__init__(*arguments, loss=loss)
        self._of_shard, self._sizes, self._ready = of_shard, sizes, ready

    def _train(self, epoch: int) -> tuple[float, Observed]:
        replicas = [self._ready.get((epoch, shard)) or self._replica(shard) for shard in range(1, len(self._sizes) + 1)]
        shares = [size / sum(self._sizes) for size in self._sizes]
        self.restore(average([replica.checkpoint for replica in replicas], shares))
        loss = sum(share * replica.train_loss for share, replica in zip(shares, replicas, strict=True))
        return loss, together([replica.observed for replica in replicas])

    def _replica(self, shard: int) -> Replica:
        learner = self._of_shard(shard)
        learner.restore(self.checkpoint())
        loss = learner.train_epoch()
        return Replica(learner.checkpoint(), loss, learner.observed)


def average(checkpoints: Sequence[bytes], shares: Sequence[float]) -> bytes:
    """Weights, buffers and the optimiser's running values alike. Counters are the first replica's."""
    first, header = tensorfile.loads("checkpoint", checkpoints[0])
    totals = {name: np.zeros(array.shape) for name, array in first.items() if array.dtype.kind == "f"}
    with np.errstate(invalid="ignore"):  # the chunk reports a replica that diverged
        for checkpoint, share in zip(checkpoints, shares, strict=True):
            arrays = tensorfile.loads("checkpoint", checkpoint)[0]
            for name, total in totals.items():
                total += share * arrays[name].astype(np.float64)
    means = {name: total.astype(first[name].dtype) for name, total in totals.items()}
    return tensorfile.dumps("checkpoint", first | means, **header)
