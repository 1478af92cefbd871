"""`devices: N`: a slot has each epoch trained by N processes, one for each device, that share every batch.

They take seconds to start, so they outlive the chunk. They keep nothing but the dataset: each epoch's order
brings its checkpoint, so a group that is killed loses nothing. The slot itself is no rank, and so is never
stuck in a collective call when one dies. The price is one more copy of the net and the dataset on its device.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import torch

from keirin.errors import InputError
from keirin.learning.observed import DivergedError
from keirin.runtime import parent_watch
from keirin_worker.runtime.errors import StorageError, TooFewDevicesError, WorkerError, from_storage

LocalFile = Callable[[], AbstractContextManager[Path]]


class RankPool:
    def __init__(self, device: torch.device, *, folder: Path) -> None:
        self._device, self._folder = device, folder
        self._pipes: list[Connection] = []
        self._undo = ExitStack()
        self._dataset_key: str | None = None

    def train_epoch(
        self, size: int, order: dict[str, Any], checkpoint: bytes, dataset: LocalFile, on_step: Callable[[], None]
    ) -> tuple[dict[str, Any], bytes]:
        """Return the epoch's `loss` and `observed`, and the checkpoint after it."""
        pinned = ExitStack()
        try:
            with from_storage():
                if size != len(self._pipes):
                    self._start(size)
                path = "" if order["dataset"] == self._dataset_key else pinned.enter_context(dataset())
            with pinned:
                for pipe in self._pipes:
                    for part in (json.dumps(order).encode(), os.fsencode(path), checkpoint):
                        pipe.send_bytes(part)
                self._dataset_key = order["dataset"]
                return self._await_results(on_step)
        except BaseException as error:
            self.stop()  # the others are somewhere in the middle of the epoch
            if isinstance(error, EOFError | OSError) and not isinstance(error, StorageError):
                raise WorkerError("a process of its devices died, perhaps out of memory") from None
            raise

    def stop(self) -> None:
        self._undo.close()
        self._pipes, self._dataset_key = [], None

    def _await_results(self, on_step: Callable[[], None]) -> tuple[dict[str, Any], bytes]:
        results: dict[Connection, dict[str, Any]] = {}
        while awaited := [pipe for pipe in self._pipes if pipe not in results]:
            ready = wait(awaited)
            messages = {pipe: json.loads(pipe.recv_bytes()) for pipe in awaited if pipe in ready}
            on_step()
            for message in filter(None, messages.values()):
                if message.get("trace"):
                    raise DivergedError(message["error"], message["trace"])
                if "error" in message:
                    raise (WorkerError if message["is_of_the_group"] else InputError)(message["error"])
            results |= {pipe: message for pipe, message in messages.items() if message}
        first = self._pipes[0]
        ran_out = any(result["observed"]["ran_out_of_memory"] for result in results.values())
        results[first]["observed"]["ran_out_of_memory"] = ran_out
        return results[first], first.recv_bytes()

    def _start(self, size: int) -> None:
        self.stop()
        devices = self._devices(size)
        meeting = Path(tempfile.mkdtemp(prefix="ranks-", dir=self._folder))
        self._undo.callback(shutil.rmtree, meeting, ignore_errors=True)
        watched, held = os.pipe()
        for end in (watched, held):
            self._undo.callback(os.close, end)
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        env = {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback, **os.environ}
        for rank, device in enumerate(devices):
            ours, theirs = Pipe()
            with theirs:
                arguments = [rank, size, device, meeting / "store", theirs.fileno()]
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "keirin_worker.chunks.rank_process", *map(str, arguments)],
                    env=env | {parent_watch.VARIABLE: str(watched)},
                    stdin=subprocess.DEVNULL,
                    pass_fds=(watched, theirs.fileno()),
                    start_new_session=True,  # a signal to the worker's group is for the slot to act on
                )
            for undo in (process.wait, process.kill, ours.close):
                self._undo.callback(undo)
            self._pipes.append(ours)

    def _devices(self, size: int) -> list[str]:
        if self._device.type == "cpu":
            return ["cpu"] * size
        count = torch.cuda.device_count() if self._device.type == "cuda" else 1
        if size > count:
            raise TooFewDevicesError(f"it asks for {size} devices, and its worker has {count}")
        return [f"cuda:{(self._device.index + rank) % count}" for rank in range(size)]
