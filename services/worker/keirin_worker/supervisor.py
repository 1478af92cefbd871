"""Runs a worker's slots, each a process with one queue, and replaces any that dies.

The supervisor never imports torch and starts no thread, so forking it is safe, and CUDA is first touched in
the slot that uses it.
"""

import logging
import multiprocessing
import os
import secrets
import signal
import socket
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from keirin import lifeline, logs
from keirin.errors import KeirinError
from keirin.settings import Settings
from keirin.store import Store
from keirin_worker import sweeper
from keirin_worker.consumer import CANNOT_START, consume
from keirin_worker.slot import SlotPlan

_SHORTEST_LIFE = 1.0  # seconds; a slot that keeps dying is replaced no faster

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Running:
    plan: SlotPlan
    process: BaseProcess
    started_at: float


def serve(settings: Settings, *, queues: Sequence[str], n_slots: int, take_over: bool = False) -> None:
    """Serve until SIGTERM or SIGINT. `train` gets `n_slots` slots, and every other queue one.

    With `take_over`, whoever worked on the home's own database before is taken to be gone.
    """
    logs.configure()
    store = Store(settings)
    store.broker  # noqa: B018 - a bad broker URL is refused here, once, and not in every slot
    if take_over and settings.database_url is None:
        sweeper.take_over(store)
    store.close()  # a connection must not cross a fork
    plans = [
        SlotPlan(queue=queue, index=index, name=_name(queue, index))
        for queue in queues
        for index in range(n_slots if queue == "train" else 1)
    ]
    _Supervisor(store).run(plans)


def _name(queue: str, index: int) -> str:
    return f"{queue}-{index}.{secrets.token_hex(3)}@{socket.gethostname()}"


class _Supervisor:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._running: dict[int, _Running] = {}
        self._n_signals = 0
        self._lifeline, self._lifeline_end = os.pipe()

    def run(self, plans: Sequence[SlotPlan]) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        stack = lifeline.inherited()
        try:
            for plan in plans:
                self._start(plan)
            while self._running:
                ended: list[Any] = wait([*self._running, *([] if stack is None else [stack])])
                if stack in ended:
                    return
                for sentinel in ended:
                    self._replace(self._running.pop(sentinel))
        finally:
            for slot in self._running.values():
                slot.process.kill()
            for slot in self._running.values():
                slot.process.join()

    def _start(self, plan: SlotPlan) -> None:
        if not self._n_signals:
            process = multiprocessing.get_context("fork").Process(target=self._be_slot, args=(plan,), name=plan.name)
            process.start()
            self._running[process.sentinel] = _Running(plan, process, time.monotonic())

    def _be_slot(self, plan: SlotPlan) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        os.close(self._lifeline_end)
        lifeline.die_with(self._lifeline)
        sys.exit(consume(self._store, plan))

    def _replace(self, dead: _Running) -> None:
        dead.process.join()
        plan = dead.plan
        if dead.process.exitcode == CANNOT_START:
            raise KeirinError(f"The {plan.queue} worker cannot start. The lines above say why.")
        if not self._n_signals:
            log.warning("%s ended with code %s; starting another", plan.name, dead.process.exitcode)
            time.sleep(max(dead.started_at + _SHORTEST_LIFE - time.monotonic(), 0))
            self._start(replace(plan, name=_name(plan.queue, plan.index), predecessor=plan.name))

    def _stop(self, *_: Any) -> None:
        """The first signal lets each slot commit the epoch that it is in; a second does not wait."""
        self._n_signals += 1
        for slot in list(self._running.values()):
            if self._n_signals == 1:
                slot.process.terminate()
            else:
                slot.process.kill()
