"""Runs a worker's slots, each a process with one queue, and replaces any that dies or hangs.

Each runs Celery's solo pool. Its prefork pool hands any queue's task to any child, so a long chunk could hold up
scheduling or a prediction, and every child would load torch. Here a train slot also has a fixed index that picks its
device, and a dead slot's successor takes back its lease without waiting for it to run out.

The supervisor runs no torch operation, and its only threads are OpenBLAS's, which end before a fork. So forking it
is safe, and CUDA is first touched in the slot that uses it. On macOS no fork is safe, and slots are spawned.
"""

import logging
import math
import multiprocessing
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from sqlalchemy.orm import configure_mappers

from keirin.errors import KeirinError
from keirin.runtime import imports, logs, parent_watch, system
from keirin.settings import Settings
from keirin.store import Store
from keirin_worker.runtime import sweeper
from keirin_worker.runtime.consumer import CANNOT_START, consume, handlers
from keirin_worker.runtime.slot import Death, SlotConfig, slot_name

_SHORTEST_LIFE = 1.0  # seconds; a slot that keeps dying is replaced no faster
_MOST_FALSE_STARTS = 5  # in a row, of a slot that dies before it can take a task
_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_TO_HAND_BACK = 5.0  # after the grace period, before a slot is killed
_USED_BY_ALL = (
    "numpy",
    "celery.apps.worker",
    "celery.worker.consumer",
    "celery.concurrency.solo",
    "keirin.metrics.scoring",
)

ALIVE = "worker.alive"  # a file in the home, touched at every look, for a container's probe

log = logging.getLogger(__name__)


@dataclass
class _Running:
    config: SlotConfig
    process: BaseProcess
    started_at: float
    n_false_starts: int  # of those that it replaces
    cause_of_death: str = "the worker's process died, perhaps out of memory"


def serve(
    settings: Settings, *, queues: Sequence[str], n_slots: int, take_over: bool = False, is_for_code: bool = False
) -> None:
    """Serve until SIGTERM or SIGINT. `train` gets `n_slots` slots, and every other queue one. `predict` brings `bulk`.

    With `take_over`, whoever worked on the home's own database before is taken to be gone.
    """
    logs.configure()
    imports.torch_without_compiler()
    store = Store(settings)
    store.check_settings()
    if take_over and settings.database_url is None:
        sweeper.take_over(store)
    if system.can_fork():
        with imports.gc_frozen():  # what every slot would otherwise do for itself
            configure_mappers()
            for module in _USED_BY_ALL:
                import_module(module)
    store.close()  # a connection must not cross a fork
    configs = [
        _config(queue, index, is_for_code and queue == "train")
        for queue in [*queues, *["bulk"] * ("predict" in queues)]
        for index in range(n_slots if queue == "train" else 1)
    ]
    _Supervisor(store).run(configs)


def _config(queue: str, index: int, is_for_code: bool, predecessor: Death | None = None) -> SlotConfig:
    name = slot_name(f"{queue}-{index}")
    return SlotConfig(queue=queue, index=index, name=name, is_for_code=is_for_code, predecessor=predecessor)


def _be_slot(store: Store | Settings, config: SlotConfig, lifeline: Connection, its_end: Connection) -> None:
    """A slot that is spawned gets the settings, and opens the store for itself."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    its_end.close()
    parent_watch.die_with(lifeline.fileno())
    logs.configure()
    while isinstance(store, Settings):
        try:
            store = Store(store)
        except KeirinError as error:  # the supervisor has opened it, so this is an outage
            log.warning("%s", error)
            time.sleep(_SHORTEST_LIFE)
    sys.exit(consume(store, config))


class _Supervisor:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._running: dict[int, _Running] = {}
        self._n_signals = 0
        self._kill_at = math.inf
        self._looked_at = time.monotonic()
        self._lifeline = multiprocessing.Pipe(duplex=False)

    def run(self, configs: Sequence[SlotConfig]) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        stack = parent_watch.inherited()
        try:
            self._start_all(configs)
            while self._running and time.monotonic() < self._kill_at:
                ended: list[Any] = wait([*self._running, *([] if stack is None else [stack])], _SECONDS_BETWEEN_LOOKS)
                if stack in ended:
                    return
                for sentinel in ended:
                    self._replace(self._running.pop(sentinel))
                self._look()
        finally:
            for slot in self._running.values():
                slot.process.kill()
            for slot in self._running.values():
                slot.process.join()

    def _start_all(self, configs: Sequence[SlotConfig]) -> None:
        """Train slots come last, and share one import of torch if they are forked."""
        training = [config for config in configs if config.has_device]
        for config in configs:
            if config not in training:
                self._start(config)
        if len(training) > 1 and system.can_fork():
            with suppress(Exception):  # each slot then meets the same error, and reports it
                handlers("train")
        for config in training:
            self._start(config)

    def _look(self) -> None:
        settings, now = self._store.settings, time.monotonic()
        # Capped, since time for which this process was frozen along with its slots is no sign of a hang.
        seconds, self._looked_at = min(now - self._looked_at, 2 * _SECONDS_BETWEEN_LOOKS), now
        for slot in self._running.values():
            if slot.config.watchdog.still_for(seconds) > settings.stall_seconds:
                slot.cause_of_death = f"it hung, making no progress for {settings.stall_seconds:g} s"
                slot.process.kill()
        with suppress(OSError):
            (settings.home / ALIVE).touch()

    def _start(self, config: SlotConfig, n_false_starts: int = 0) -> None:
        if self._n_signals:
            return
        context: Any = multiprocessing.get_context("fork" if system.can_fork() else "spawn")
        store = self._store if system.can_fork() else self._store.settings
        process = context.Process(target=_be_slot, args=(store, config, *self._lifeline), name=config.name)
        process.start()
        self._running[process.sentinel] = _Running(config, process, time.monotonic(), n_false_starts)

    def _replace(self, dead: _Running) -> None:
        dead.process.join()
        config = dead.config
        if dead.process.exitcode == CANNOT_START:
            raise KeirinError(f"The {config.queue} worker cannot start. The lines above say why.")
        if not self._n_signals:
            n_false_starts = 0 if config.watchdog.has_started else dead.n_false_starts + 1
            if n_false_starts == _MOST_FALSE_STARTS:
                raise KeirinError(
                    f"The {config.queue} worker died {n_false_starts} times as it started, with exit code "
                    f"{dead.process.exitcode}. Memory may be short, or a library broken: try `keirin doctor`."
                )
            log.warning("replacing %s (exit code %s): %s", config.name, dead.process.exitcode, dead.cause_of_death)
            time.sleep(max(dead.started_at + _SHORTEST_LIFE - time.monotonic(), 0))
            death = Death(worker=config.name, cause=dead.cause_of_death)
            self._start(_config(config.queue, config.index, config.is_for_code, death), n_false_starts)

    def _stop(self, *_: Any) -> None:
        """The first signal lets each slot commit the epoch that it is in, or hand it back; a second does not wait."""
        self._n_signals += 1
        self._kill_at = time.monotonic() + self._store.settings.grace_seconds + _SECONDS_TO_HAND_BACK
        for slot in list(self._running.values()):
            if self._n_signals == 1:
                slot.process.terminate()
            else:
                slot.process.kill()
