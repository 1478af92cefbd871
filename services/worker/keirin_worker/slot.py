"""A slot: one process that runs one task at a time, and what it keeps from one to the next."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from keirin.store import Store

if TYPE_CHECKING:
    from torch import device


@dataclass(frozen=True, kw_only=True)
class SlotPlan:
    queue: str
    index: int
    name: str
    predecessor: str | None = None  # the dead slot that this one replaces


class Slot:
    def __init__(self, store: Store, plan: SlotPlan) -> None:
        self.store = store
        self.plan = plan
        self.is_stopping = False

    @cached_property
    def device(self) -> "device":
        from keirin_worker.training.devices import claim_device

        return claim_device(self.plan.index, os.environ.get("KEIRIN_DEVICE") or None)
