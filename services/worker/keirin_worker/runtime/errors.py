"""Tells a worker's failures, which are tried again, from a definition's own."""

from collections.abc import Iterator
from contextlib import contextmanager

from keirin.errors import InputError, KeirinError, printable
from keirin.learning.memory import OUT_OF_MEMORY, is_out_of_memory
from keirin.learning.observed import DivergedError
from keirin.store.blobs import LostBlobError
from keirin.tuning.process import CodeError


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


def in_words(error: Exception) -> str:
    if isinstance(error, CodeError):
        return printable(str(error))
    message = printable(str(error).strip().partition("\n")[0][:300]).rstrip(".")
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    return message if isinstance(error, InputError | DivergedError) else f"{type(error).__name__}: {message}"
