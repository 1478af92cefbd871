"""The encoded datasets that a slot keeps on its device. Jobs take turns, so one at a time would never be reused."""

import os

import torch

from keirin.data.encoded import EncodedDataset
from keirin.store.blobs import Blobs
from keirin_worker.training.resident import ResidentDataset

_MOST_BYTES = 2**30  # a larger dataset is kept alone
_MOST_DATASETS = 64


class Datasets:
    def __init__(self, blobs: Blobs, device: torch.device) -> None:
        self._blobs, self._device = blobs, device
        self._kept: dict[str, tuple[ResidentDataset, int]] = {}  # with their sizes, the least recently used first

    def get(self, key: str) -> ResidentDataset:
        self._kept[key] = self._kept.pop(key) if key in self._kept else self._load(key)
        return self._kept[key][0]

    def _load(self, key: str) -> tuple[ResidentDataset, int]:
        with self._blobs.open(key) as file:
            size = os.fstat(file.fileno()).st_size
            while self._kept and (
                len(self._kept) >= _MOST_DATASETS or size + sum(n for _, n in self._kept.values()) > _MOST_BYTES
            ):
                del self._kept[next(iter(self._kept))]
            return ResidentDataset(EncodedDataset.loads(file.read()), self._device), size
