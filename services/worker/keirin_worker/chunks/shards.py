"""`shards: N`: each epoch, N replicas start from one checkpoint, train on their own rows, and are averaged.

This is local SGD (Stich, 2019) with a round for each epoch. The replicas never meet, so they can be separate
chunks on any workers at any times.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from keirin import tensorfile
from keirin.learning.observed import Observed, together
from keirin_worker.chunks.parallel import Delegating
from keirin_worker.runtime.errors import Learner


@dataclass(frozen=True)
class Replica:
    checkpoint: bytes
    train_loss: float
    observed: Observed


class AveragingLearner(Delegating):
    """`ready` holds replicas by epoch and shard. Any other, such as one that was lost, is trained here."""

    def __init__(
        self, new_learner: Callable[[int], Learner], sizes: Sequence[int], ready: Mapping[tuple[int, int], Replica]
    ) -> None:
        super().__init__(new_learner(0))
        self._new_learner, self._sizes, self._ready = new_learner, sizes, ready

    def train_epoch(self, on_step: Callable[[], None]) -> float:
        start = self.checkpoint()
        epoch = tensorfile.loads("checkpoint", start)[1]["epoch"] + 1
        replicas = [
            self._ready.get((epoch, shard)) or self._train(shard, start, on_step)
            for shard in range(1, len(self._sizes) + 1)
        ]
        shares = [size / sum(self._sizes) for size in self._sizes]
        self.restore(average([replica.checkpoint for replica in replicas], shares))
        self.observed = together([replica.observed for replica in replicas])
        return sum(share * replica.train_loss for share, replica in zip(shares, replicas, strict=True))

    def _train(self, shard: int, start: bytes, on_step: Callable[[], None]) -> Replica:
        learner = self._new_learner(shard)
        learner.restore(start)
        loss = learner.train_epoch(on_step)
        self._others_ran_out_of_memory |= learner.ran_out_of_memory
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
    return tensorfile.dumps("checkpoint", first | means, epoch=header["epoch"])
