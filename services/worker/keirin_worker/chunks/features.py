"""Computes a frozen backbone's features, and gathers a job's pieces of them."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.data.samples import Images
from keirin.families import traits
from keirin.model.net_members import features_of
from keirin.nets.devices import can_autocast
from keirin.nets.feeds import ImageFeed
from keirin.nets.training.resident import ResidentDataset
from keirin.spec.records import JobSpec
from keirin.store import Store, features
from keirin_worker.lost import unless_lost


@dataclass(frozen=True)
class Frozen:
    params: Mapping[str, Any]
    plan: JobSpec
    data: ResidentDataset
    parts: Mapping[str, Any]

    def piece(self, number: int, on_step: Callable[[], None]) -> bytes:
        from keirin.families.pretrained.backbone import fetch

        assert self.data.pixels is not None
        device = self.data.folds[0].device
        torch.set_num_threads(self.plan.threads)
        rows = np.array_split(np.arange(len(self.data.pixels)), self._n_pieces)[number - 1]
        backbone = fetch(self.params["backbone"], self.params["resolution"]).to(device)
        with torch.autocast(device.type, torch.bfloat16, self.plan.precision == "bf16" and can_autocast(device)):
            computed = features_of(backbone, ImageFeed(Images(self.data.pixels, rows), device), on_step)
        return tensorfile.dumps("features", {"features": computed})

    def predict_seconds(self) -> float:
        """For one image, in fp32 as a model predicts."""
        from keirin.families.pretrained.backbone import fetch

        assert self.data.pixels is not None
        device = self.data.folds[0].device
        backbone = fetch(self.params["backbone"], self.params["resolution"]).to(device)
        feed, started = ImageFeed(Images.of(self.data.pixels[:16]), device), time.monotonic()
        features_of(backbone, feed, lambda: None)
        return (time.monotonic() - started) / feed.n_rows

    def gathered(self, store: Store, job_id: str, on_step: Callable[[], None]) -> NDArray[np.float32]:
        """A row for each of the dataset's images. A piece that is lost is computed again."""
        name = traits.features_key(self.params)
        if (job_id, name) not in self.data.features:
            with store.read() as tx:
                keys = {row.piece: row.content for row in features.of(tx, job_id, name)}
            pieces = (unless_lost(store, keys.get(n)) or self.piece(n, on_step) for n in range(1, self._n_pieces + 1))
            arrays = [tensorfile.loads("features", piece)[0]["features"] for piece in pieces]
            self.data.keep_features((job_id, name), np.concatenate(arrays))
        return self.data.features[job_id, name]

    @property
    def _n_pieces(self) -> int:
        return features.n_pieces(self.params, self.parts)
