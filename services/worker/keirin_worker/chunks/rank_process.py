"""The process of one rank: `python -m keirin_worker.chunks.rank_process RANK SIZE DEVICE MEETING_FILE PIPE`."""

import json
import os
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch.distributed as dist

from keirin.data.encoding.dataset import EncodedDataset
from keirin.learning.observed import DivergedError
from keirin.nets.devices import claim_device, free_memory
from keirin.nets.training.allreduce import TeamError
from keirin.planning.plan import Plan
from keirin.plugins.definition import Definition
from keirin.runtime import parent_watch
from keirin.targets import target_of
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.chunks.setup import Setup
from keirin_worker.runtime.errors import in_words

_SECONDS_BETWEEN_SIGNS = 0.1


class _Rank:
    def __init__(self, rank: int, size: int, pipe: Connection) -> None:
        self._rank, self._size, self._pipe = rank, size, pipe
        self._signed_at = 0.0

    def serve(self, wanted: str, meeting: str) -> None:
        device = claim_device(0, wanted)
        backend = "nccl" if device.type == "cuda" else "gloo"
        store = dist.FileStore(meeting, self._size)  # type: ignore[attr-defined]
        dist.init_process_group(backend, store=store, rank=self._rank, world_size=self._size)
        while True:
            order, path, checkpoint = (self._pipe.recv_bytes() for _ in range(3))
            try:
                if path:
                    with Path(os.fsdecode(path)).open("rb") as file:
                        data = EncodedDataset.open(file)
                self._train_epoch(json.loads(order), data, str(device), checkpoint)
            except Exception as error:  # the slot decides what becomes of the chunk, and ends this process
                trace = error.trace if isinstance(error, DivergedError) else None
                self._say({"error": in_words(error), "is_of_the_group": isinstance(error, TeamError), "trace": trace})
            free_memory(device)

    def _train_epoch(self, order: dict[str, Any], data: EncodedDataset, device: str, checkpoint: bytes) -> None:
        definition, plan = Definition.from_json(order["definition"]), Plan.from_json(order["plan"])
        setup = Setup(definition, plan, data, target_of(*order["target"]), device, self._show_progress)
        fold, context = setup.fold(order["fold"]), setup.context(order["fold"], shard=order["shard"], rank=self._rank)
        of_fold = setup.family.learner(definition, fold, context)
        learner = FoldedLearner([of_fold], [fold], loss=definition.training.loss)
        learner.restore(checkpoint)
        self._say({"loss": learner.train_epoch(), "observed": asdict(learner.observed)})
        if self._rank == 0:
            self._pipe.send_bytes(learner.checkpoint())

    def _show_progress(self) -> None:
        if time.monotonic() - self._signed_at > _SECONDS_BETWEEN_SIGNS:
            self._signed_at = time.monotonic()
            self._say({})

    def _say(self, message: dict[str, Any]) -> None:
        self._pipe.send_bytes(json.dumps(message).encode())


if __name__ == "__main__":
    rank, size, device_name, meeting_file, descriptor = sys.argv[1:]
    if (watched := parent_watch.inherited()) is not None:
        parent_watch.die_with(watched)
    with suppress(EOFError, ConnectionError):
        _Rank(int(rank), int(size), Connection(int(descriptor))).serve(device_name, meeting_file)
