"""The process of one rank: `python -m keirin_worker.runtime.rank_process RANK SIZE DEVICE MEETING_FILE PIPE`."""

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

from keirin.data.encoded import EncodedDataset
from keirin.learning.observed import DivergedError
from keirin.nets.devices import claim_device, free_memory
from keirin.nets.training.allreduce import Team, TeamError
from keirin.nets.training.learner import NetLearner
from keirin.nets.training.resident import ResidentDataset
from keirin.runtime import parent_watch
from keirin.spec.records import Definition
from keirin_worker.chunks.run import in_words

_SECONDS_BETWEEN_SIGNS = 0.1


class _Rank:
    def __init__(self, team: Team, pipe: Connection) -> None:
        self._team, self._pipe = team, pipe
        self._signed_at = 0.0

    def serve(self, wanted: str, meeting: str) -> None:
        device = claim_device(0, wanted)
        backend = "nccl" if device.type == "cuda" else "gloo"
        store = dist.FileStore(meeting, self._team.size)  # type: ignore[attr-defined]
        dist.init_process_group(backend, store=store, rank=self._team.rank, world_size=self._team.size)
        while True:
            order, path, checkpoint = (self._pipe.recv_bytes() for _ in range(3))
            try:
                if path:
                    with Path(os.fsdecode(path)).open("rb") as file:
                        data = ResidentDataset(EncodedDataset.open(file), device)
                self._train_epoch(json.loads(order), data, checkpoint)
            except Exception as error:  # the slot decides what becomes of the chunk, and ends this process
                trace = error.trace if isinstance(error, DivergedError) else None
                self._say({"error": in_words(error), "is_of_the_group": isinstance(error, TeamError), "trace": trace})
            free_memory(device)

    def _train_epoch(self, order: dict[str, Any], data: ResidentDataset, checkpoint: bytes) -> None:
        definition, fold = Definition.from_json(order["definition"]), data.folds[order["fold"]]
        learner = NetLearner(definition, fold, team=self._team, **order["options"])
        learner.restore(checkpoint)
        loss = learner.train_epoch(self._show_progress)
        self._say({"loss": loss, "observed": asdict(learner.observed), "ran_out_of_memory": learner.ran_out_of_memory})
        if self._team.rank == 0:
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
        _Rank(Team(int(rank), int(size)), Connection(int(descriptor))).serve(device_name, meeting_file)
