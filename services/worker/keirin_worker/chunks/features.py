"""Computes the features of a family's frozen encoder, and gathers a job's pieces of them."""

import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.data.encoding.raw_inputs import IMAGES, Images
from keirin.families.base import Featurizer
from keirin.store import Store, features
from keirin_worker.chunks.setup import Setup

_MOST_KEPT = 4  # for a dataset
_ROWS_TIMED = 16


@dataclass(frozen=True)
class Features:
    featurizer: Featurizer
    setup: Setup
    n_rows: int  # that train or validate

    def piece(self, number: int) -> bytes:
        rows = np.array_split(np.arange(len(self._pixels)), self._n_pieces)[number - 1]
        computed = self.featurizer.open(self.setup.context())({IMAGES: Images(self._pixels, rows)})
        return tensorfile.dumps("features", {"features": computed})

    def row_seconds(self) -> float:
        """In fp32, as a model predicts."""
        compute, images = self.featurizer.open(self.setup.context(precision="fp32")), self._pixels[:_ROWS_TIMED]
        started = time.monotonic()
        compute({IMAGES: Images.of(images)})
        return (time.monotonic() - started) / len(images)

    def gathered(self, store: Store, job_id: str) -> NDArray[np.float32]:
        """A row for each of the dataset's images. A piece that is lost is computed again."""
        kept, key = self.setup.data.features, self.featurizer.key
        if (job_id, key) not in kept:
            with store.read() as tx:
                blobs = {row.piece: row.content for row in features.of(tx, job_id, key)}
            pieces = (store.blobs.get_unless_lost(blobs.get(n)) or self.piece(n) for n in range(1, self._n_pieces + 1))
            kept[job_id, key] = np.concatenate([tensorfile.loads("features", piece)[0]["features"] for piece in pieces])
            for stale in list(kept)[:-_MOST_KEPT]:
                del kept[stale]
        return kept[job_id, key]

    @property
    def _pixels(self) -> NDArray[np.uint8]:
        images: Images = self.setup.data.folds[0].train.inputs[IMAGES]
        return images.pixels

    @property
    def _n_pieces(self) -> int:
        return self.featurizer.n_pieces(self.n_rows)
