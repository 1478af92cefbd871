"""Records what one fold's learner answers over some epochs, and replays the recordings of all folds as one learner.

A chunk cannot tell the replay from training. So it still makes every decision, and a recording that no chunk replays
leaves no trace.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict

import numpy as np
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.learning.observed import Observed, together
from keirin.model.members import dump_folds
from keirin.plugins.learner import Arrays
from keirin_worker.chunks.folds import FoldedLearner

_MOST_BYTES = 2**27  # of weights, after which a recording ends early. It holds those of every epoch


def record(learner: FoldedLearner, to_epoch: int, should_wind_down: Callable[[], bool]) -> bytes:
    """Train a learner of one fold up to `to_epoch`, or for fewer epochs, but at least for one."""
    arrays: Arrays = {}
    figures = {}
    while True:
        started = time.monotonic()
        loss, trained = learner.train_epoch(), time.monotonic()
        predicted, validated = learner.predict_validation(), time.monotonic()
        learner.observed.hidden_row_seconds += (validated - trained) / len(predicted)
        seconds = {"seconds": validated - started, "validation_seconds": validated - trained}
        figures[epoch := learner.epoch] = {"loss": loss, "observed": asdict(learner.observed), **seconds}
        arrays |= {f"{epoch}.predicted": predicted, f"{epoch}.weights": np.frombuffer(learner.weights(), np.uint8)}
        if epoch >= to_epoch or should_wind_down() or sum(array.nbytes for array in arrays.values()) > _MOST_BYTES:
            arrays[f"{epoch}.checkpoint"] = np.frombuffer(learner.checkpoint(), np.uint8)
            return tensorfile.dumps("recording", arrays, epochs=figures)


class ReplayedLearner(FoldedLearner):
    """It has a checkpoint only after the last of the recorded epochs."""

    def __init__(self, recordings: Sequence[bytes], *, epoch: int) -> None:
        self.epoch, self.observed = epoch, Observed()
        self._arrays, self._headers = zip(*(tensorfile.loads("recording", one) for one in recordings), strict=True)

    def predict_validation(self) -> NDArray[np.float64]:
        return np.concatenate([arrays[f"{self.epoch}.predicted"] for arrays in self._arrays])

    def checkpoint(self) -> bytes:
        return dump_folds("checkpoint", self._by_fold("checkpoint"), epoch=self.epoch)

    def total(self, figure: str, epoch: int) -> float:
        """Over the folds: of their `loss`, `seconds` or `validation_seconds`."""
        return float(sum(header["epochs"][str(epoch)][figure] for header in self._headers))

    def _train(self, epoch: int) -> tuple[float, Observed]:
        seen = [Observed(**header["epochs"][str(epoch)]["observed"]) for header in self._headers]
        return self.total("loss", epoch) / len(seen), together(seen)

    def _weights_by_fold(self) -> list[Arrays]:
        return self._by_fold("weights")

    def _by_fold(self, kind: str) -> list[Arrays]:
        return [tensorfile.loads(kind, arrays[f"{self.epoch}.{kind}"].tobytes())[0] for arrays in self._arrays]
