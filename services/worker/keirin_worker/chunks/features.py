"""Computes the features of a family's frozen encoder, and gathers a job's pieces of them."""

import hashlib
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.featurizers import Featurizer
from keirin.store import Store, features
from keirin_worker.chunks.setup import Setup

_MOST_KEPT = 8  # for a dataset
_ROWS_TIMED = 16


@dataclass(frozen=True)
class Features:
    featurizer: Featurizer
    setup: Setup
    raced: "Features | None" = None  # in a refit: those of the race, which had most of the same rows

    def piece(self, number: int) -> bytes:
        rows = np.array_split(np.arange(len(self._cells)), self._n_pieces)[number - 1]
        return tensorfile.dumps("features", {"features": self._computed(rows)})

    def row_seconds(self) -> float:
        """In fp32, as a model predicts."""
        compute, cells = (
            self.featurizer.open(self.setup.context(precision="fp32")),
            self._cells.take(slice(_ROWS_TIMED)),
        )
        started = time.monotonic()
        compute({self.featurizer.source: cells})
        return (time.monotonic() - started) / len(cells)

    def gathered(self, store: Store, job_id: str) -> NDArray[np.float32]:
        """A row for each that trains or validates. A piece that is lost is computed again."""
        kept, key = self.setup.data.features, (job_id, self.featurizer.key)
        if key not in kept:
            kept[key] = self._with(self.raced, store, job_id) if self.raced else self._from_pieces(store, job_id)
            for stale in list(kept)[:-_MOST_KEPT]:
                del kept[stale]
        return kept[key]

    def _from_pieces(self, store: Store, job_id: str) -> NDArray[np.float32]:
        with store.read() as tx:
            blobs = {row.piece: row.content for row in features.of(tx, job_id, self.featurizer.key)}
        pieces = (store.blobs.get_unless_lost(blobs.get(n)) or self.piece(n) for n in range(1, self._n_pieces + 1))
        return np.concatenate([tensorfile.loads("features", piece)[0]["features"] for piece in pieces])

    def _with(self, raced: "Features", store: Store, job_id: str) -> NDArray[np.float32]:
        known = {hashlib.sha256(cell).digest(): row for row, cell in enumerate(raced._cells)}
        rows = np.array([known.get(hashlib.sha256(cell).digest(), -1) for cell in self._cells])
        found: NDArray[np.float32] = raced.gathered(store, job_id)[rows]
        if len(new := np.flatnonzero(rows < 0)):
            found[new] = self._computed(new)
        return found

    def _computed(self, rows: NDArray[np.int64]) -> NDArray[np.float32]:
        return self.featurizer.open(self.setup.context())({self.featurizer.source: self._cells.take(rows)})

    @property
    def _cells(self) -> Any:
        return self.setup.data.folds[0].train.inputs[self.featurizer.source].of_all_parts()

    @property
    def _n_pieces(self) -> int:
        return self.featurizer.n_pieces(len(self._cells))
