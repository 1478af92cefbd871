"""A slot: one process that runs one task at a time, and what it keeps from one to the next."""

import math
import secrets
import socket
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from keirin.store import Store
from keirin_worker.runtime.code_host import CodeHost
from keirin_worker.runtime.device_lock import DeviceLock
from keirin_worker.runtime.turns import Turns
from keirin_worker.runtime.watchdog import Watchdog

if TYPE_CHECKING:
    from torch import device

    from keirin_worker.runtime.datasets import Datasets
    from keirin_worker.runtime.rank_pool import RankPool

_SECONDS_TO_KEEP_DATASETS = 600


@dataclass(frozen=True, kw_only=True)
class Death:
    worker: str
    cause: str


@dataclass(frozen=True, kw_only=True)
class SlotConfig:
    queue: str
    index: int
    name: str
    watchdog: Watchdog = field(default_factory=Watchdog)
    is_for_code: bool = False  # a train slot of a user's private `tune`. It runs nothing else, and so needs no torch
    predecessor: Death | None = None  # of the slot that this one replaces
    relief: int = 0  # 1 if it relieves one of the supervisor's slots, 2 if it relieves such a one, and so on

    @property
    def has_device(self) -> bool:
        return self.queue == "train" and not self.is_for_code


def slot_name(role: str) -> str:
    return f"{role}.{secrets.token_hex(3)}@{socket.gethostname()}"


class Slot:
    def __init__(self, store: Store, config: SlotConfig) -> None:
        self.store = store
        self.config = config
        self.stop_by = math.inf  # on time.monotonic(), once it has been told to stop
        self.turns = Turns(store, config.queue)
        self.code = CodeHost(store.settings, slot=config.index, is_private=config.is_for_code)

    def tidy(self) -> None:
        self.code.stop(only_if_idle=True)
        if "datasets" in vars(self):
            self.datasets.drop_unused(_SECONDS_TO_KEEP_DATASETS)

    def sharing(self) -> AbstractContextManager[None]:
        """Around every task."""
        return self.device_lock.shared(self.config.watchdog.beat) if self.device_lock else nullcontext()

    @cached_property
    def device_lock(self) -> DeviceLock | None:
        """Only if Keirin chose how many slots share the device."""
        if not self.config.has_device or self.store.settings.slots_per_gpu != "auto":
            return None
        return DeviceLock(self.store.settings.folder("devices") / str(self.device))

    @cached_property
    def device(self) -> "device":
        from keirin.nets.devices import claim_device

        return claim_device(self.config.index, self.store.settings.device)

    @property
    def uses_cuda_graphs(self) -> bool:
        return self.store.settings.cuda_graphs and self.device.type == "cuda"

    @cached_property
    def ranks(self) -> "RankPool":
        from keirin_worker.runtime.rank_pool import RankPool

        return RankPool(self.device, folder=self.store.settings.folder("tmp"))

    @cached_property
    def datasets(self) -> "Datasets":
        from keirin_worker.runtime.datasets import Datasets

        return Datasets(self.store.blobs)
