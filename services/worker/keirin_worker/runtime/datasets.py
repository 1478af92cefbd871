"""The encoded datasets that a slot keeps open, with what learners have cached of them on its device.

Jobs take turns, so one at a time would never be reused.
"""

import os
import threading
import time
from typing import NamedTuple

from keirin.data.encoding.dataset import EncodedDataset
from keirin.store.blobs import Blobs

_MOST_BYTES = 2**30  # a larger dataset is kept alone
_MOST_DATASETS = 64


class _Kept(NamedTuple):
    data: EncodedDataset
    size: int
    used_at: float = 0.0


class Datasets:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._kept: dict[str, _Kept] = {}  # the least recently used first
        self._lock = threading.Lock()

    def get(self, key: str) -> EncodedDataset:
        with self._lock:
            kept = self._kept.pop(key) if key in self._kept else self._load(key)
            self._kept[key] = kept._replace(used_at=time.monotonic())
        return kept.data

    def drop_unused(self, seconds: float) -> None:
        """From any thread. A mapped file holds its disk space even after the dataset is deleted."""
        if self._lock.acquire(blocking=False):
            self._kept = {key: kept for key, kept in self._kept.items() if time.monotonic() - kept.used_at < seconds}
            self._lock.release()

    def _load(self, key: str) -> _Kept:
        with self._blobs.open(key) as file:
            size = os.fstat(file.fileno()).st_size
            while self._kept and (
                len(self._kept) >= _MOST_DATASETS or size + sum(kept.size for kept in self._kept.values()) > _MOST_BYTES
            ):
                del self._kept[next(iter(self._kept))]
            return _Kept(EncodedDataset.open(file), size)
