"""The encoded datasets that a slot keeps open. Jobs take turns, so one at a time would never be reused."""

import os
from typing import NamedTuple

import torch

from keirin.data.encoded import EncodedDataset
from keirin.store.blobs import Blobs
from keirin_worker.training.resident import ResidentDataset

_MOST_BYTES = 2**30  # a larger dataset is kept alone
_MOST_DATASETS = 64


class _Kept(NamedTuple):
    data: ResidentDataset
    size: int


class Datasets:
    def __init__(self, blobs: Blobs, device: torch.device) -> None:
        self._blobs, self._device = blobs, device
        self._kept: dict[str, _Kept] = {}  # the least recently used first

    def get(self, key: str) -> ResidentDataset:
        self._kept[key] = self._kept.pop(key) if key in self._kept else self._load(key)
        return self._kept[key].data

    def _load(self, key: str) -> _Kept:
        with self._blobs.open(key) as file:
            size = os.fstat(file.fileno()).st_size
            while self._kept and (
                len(self._kept) >= _MOST_DATASETS or size + sum(kept.size for kept in self._kept.values()) > _MOST_BYTES
            ):
                del self._kept[next(iter(self._kept))]
            return _Kept(ResidentDataset(EncodedDataset.open(file), self._device), size)
