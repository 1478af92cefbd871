"""How much a net of images or bytes gets to train. Without `time` it follows the data alone, never the workers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from keirin.data.split_sizes import SplitSizes

_MULTIPLICATIONS = 5e12  # forward, over all of one net's training: a few minutes of one core
_FULL_FROM = 4000  # rows. Fewer get less, in proportion
_USUAL_SECONDS = 600  # a `time` that leaves the effort as it is
_FEWEST_PASSES = 3
FEWEST_STEPS = 20  # of an epoch, so that validating and storing stay small beside it
_LONGEST_EPOCH = 30_000  # rows, so that a crash or a deadline costs little


@dataclass(frozen=True)
class Effort:
    parts: SplitSizes
    max_epochs: int
    time: float | None
    scale: float | None  # what `time` makes of it
    for_backbone: Callable[[float], bool] | None = None  # whether `time` has room for so many multiplications an image
    has_gpu: bool = False  # which counts only under a `time`

    @classmethod
    def of(cls, parts: SplitSizes, max_epochs: int, time: float | None, *, has_gpu: bool = False) -> Self:
        return cls(parts, max_epochs, time, time and time / _USUAL_SECONDS, has_gpu=has_gpu)

    @property
    def most_multiplications(self) -> float:
        """For one net in one fold."""
        return _MULTIPLICATIONS * (self.scale or 1) / self.parts.folds

    @property
    def multiplications(self) -> float:
        """As many of those as the data is worth."""
        return self.most_multiplications * min(self.parts.train / _FULL_FROM * max(self.scale or 1, 1), 1)

    def epoch_rows(self, batch_size: int) -> int:
        return max(self.parts.train, FEWEST_STEPS * batch_size)

    def most_rows(self, batch_size: int) -> int:
        """That `max_epochs` can show a net."""
        return self.max_epochs * self.epoch_rows(batch_size)

    def pace(self, n_rows: float, batch_size: int) -> dict[str, Any]:
        """The training settings with which a net sees about so many rows."""
        n_train = self.parts.train
        n_rows = min(max(n_rows, 0 if self.scale else _FEWEST_PASSES * n_train), self.most_rows(batch_size))
        of_epoch = max(min(n_train, _LONGEST_EPOCH, n_rows / _FEWEST_PASSES), FEWEST_STEPS * batch_size)
        epochs = min(max(round(n_rows / of_epoch), 1), self.max_epochs)
        steps = max(round(n_rows / epochs / batch_size), 1)
        return {"batch_size": batch_size, "epochs": epochs, "steps_per_epoch": steps}

    def batch_size(self, most: int) -> int:
        return min(max(1 << (self.parts.train // 64).bit_length(), 16), most)
