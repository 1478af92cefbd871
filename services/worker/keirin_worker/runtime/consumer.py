"""Runs the Celery worker of one slot."""

import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning

from keirin.runtime import broker, imports, logs
from keirin.store import Store
from keirin.store.database import is_unavailable
from keirin_worker.runtime import heartbeat, relief, sweeper
from keirin_worker.runtime.slot import Slot, SlotConfig

Handler = Callable[[Slot, str], None]

CANNOT_START = 78

# Each is a function of the task's own name. A slot imports only those of its queue, so that the scheduler
# never loads torch and a train slot has loaded it before it takes a chunk.
_MODULES = {
    broker.PREPARE_DATASET: "prepare",
    broker.SCHEDULE_JOB: "schedule",
    broker.TRAIN_CHUNK: "train",
    broker.TRAIN_AHEAD: "ahead",
    broker.CODE_CHUNK: "code",
    broker.COMPUTE_FEATURES: "features",
    broker.SCREEN_CANDIDATES: "screen",
    broker.EVALUATE_FINALIST: "evaluate",
    broker.FINALIZE_JOB: "finalize",
    broker.REFIT_CHUNK: "refit",
    broker.PREDICT: "predict",
    broker.PREDICT_BULK: "predict",
}

log = logging.getLogger(__name__)


def handlers(queue: str, *, is_for_code: bool = False) -> dict[str, Handler]:
    if queue in ("prepare", "predict", "bulk"):
        imports.arrow_without_pandas()
    names = [name for name, usual in broker.QUEUES.items() if usual == queue] or [broker.EVALUATE_FINALIST]
    if is_for_code:
        names = [broker.CODE_CHUNK]
    with imports.gc_frozen():
        return {name: getattr(import_module(f"keirin_worker.tasks.{_MODULES[name]}"), name) for name in names}


def consume(store: Store, config: SlotConfig) -> int:
    """Return the process's exit code."""
    slot = Slot(store, config)
    if config.predecessor:
        with despite_outage():  # the lease would run out anyway
            sweeper.reclaim_from(store, config.predecessor.worker, config.predecessor.cause)
    try:
        for name in (handle := handlers(config.queue, is_for_code=config.is_for_code)):
            _register(slot, name, handle)
        if config.has_device:
            log.info("training on %s", slot.device)
    except Exception:
        log.exception("cannot start")
        return CANNOT_START
    config.watchdog.note_start()
    if config.queue == "schedule":
        sweeper.start(store)
    elif config.queue != "predict":  # whose work, like scheduling, is always short
        relief.watch_line(slot)

    def wind_down(**_: Any) -> None:
        slot.stop_by = min(slot.stop_by, time.monotonic() + store.settings.grace_seconds)
        log.info("stopping")

    signals.worker_shutting_down.connect(wind_down, weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Celery then leaves logging as it is
    warnings.filterwarnings("ignore", category=SecurityWarning)  # about pickles as root; only JSON is accepted
    # Celery announces its shutdown there, past all logging, which would put plain lines among the JSON.
    sys.__stdout__ = None  # type: ignore[misc]
    worker = store.broker.app.Worker(
        hostname=config.name,
        queues=[config.queue],
        pool_cls="solo",
        concurrency=1,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
        quiet=True,
    )
    with heartbeat.reported(slot):
        worker.start()
    return int(worker.exitcode or 0)


def run_task(slot: Slot, name: str, handle: Handler, subject_id: str) -> None:
    slot.config.watchdog.beat()
    if name != broker.CODE_CHUNK:
        slot.code.stop()  # it may hold the device's memory
    try:
        with logs.about(job=subject_id if name == broker.SCHEDULE_JOB else None), despite_outage(), slot.sharing():
            handle(slot, subject_id)
    finally:
        slot.config.watchdog.rest()


def _register(slot: Slot, name: str, handle: Mapping[str, Handler]) -> None:
    def run(subject_id: str) -> None:
        with despite_outage(), slot.turns.in_place_of(name, subject_id) as (task, subject):
            run_task(slot, task, handle[task], subject)

    slot.store.broker.app.task(run, name=name, shared=False)


@contextmanager
def despite_outage() -> Iterator[None]:
    """The tables still say what is pending, and the sweeper sends it again once the database is back."""
    try:
        yield
    except Exception as error:
        if not is_unavailable(error):
            raise
        log.warning("the database is away: %s", getattr(error, "orig", error))
