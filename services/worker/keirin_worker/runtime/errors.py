"""All that a chunk sees of a definition in training."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from keirin.errors import InputError, KeirinError
from keirin.learning.observed import Observed
from keirin.store.blobs import LostBlobError


class WorkerError(KeirinError):
    """The worker failed, not the definition, so the chunk is tried again."""


class StorageError(WorkerError, OSError):
    """The worker's storage is full or away, which may pass, so the chunk is handed back."""


@contextmanager
def from_storage() -> Iterator[None]:
    """Around reading a blob within a chunk, where any other error counts as the definition's own."""
    try:
        yield
    except OSError as error:
        raise StorageError(error.errno, error.strerror) from None
    except LostBlobError as error:
        raise WorkerError(str(error)) from None


class TooFewDevicesError(InputError):
    """Another worker might have had enough."""


class Learner(Protocol):
    @property
    def ran_out_of_memory(self) -> bool:
        """Whether it has had to split batches, which changes the result's last digits."""

    @property
    def n_bytes(self) -> int:
        """How many bytes the last epoch trained on, padding aside. 0 unless the family reads raw bytes."""

    @property
    def hidden_row_seconds(self) -> float:
        """What a model would spend on a row beyond what `predict_validation` does, which may reuse earlier work."""

    @property
    def observed(self) -> Observed:
        """Of the last `train_epoch`."""

    @property
    def validation_loss(self) -> float:
        """The training loss, on the rows of the last `predict_validation`."""

    def train_epoch(self, on_step: Callable[[], None]) -> float:
        """Train the next epoch and return its mean loss. `on_step` raises to abandon it."""

    def predict_validation(self, on_step: Callable[[], None] = ...) -> NDArray[np.float64]:
        """Probabilities (n_rows, n_classes) or quantities (n_rows,) for the validation part."""

    def weights(self) -> bytes:
        """What a model needs to predict as this learner does now."""

    def checkpoint(self) -> bytes:
        """What `restore` needs to go on with the same bits as if training had never stopped."""

    def restore(self, checkpoint: bytes) -> None: ...
