"""Runs the Celery worker of one slot."""

import logging
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning

from keirin import broker
from keirin.store import Store
from keirin_worker import sweeper
from keirin_worker.slot import Slot, SlotPlan

CANNOT_START = 78

# Each is a function of the task's own name. A slot imports only those of its queue, so that the scheduler
# never loads torch and a train slot has loaded it before it takes a chunk.
_MODULES = {
    broker.PREPARE_DATASET: "prepare",
    broker.SCHEDULE_JOB: "schedule",
    broker.TRAIN_CHUNK: "train",
    broker.FINALIZE_JOB: "finalize",
    broker.PREDICT: "predict",
}

log = logging.getLogger(__name__)


def consume(store: Store, plan: SlotPlan) -> int:
    """Return the process's exit code."""
    slot = Slot(store, plan)
    if plan.predecessor:
        sweeper.reclaim_from(store, plan.predecessor)
    try:
        for name in (name for name, queue in broker.QUEUES.items() if queue == plan.queue):
            _register(slot, name, getattr(import_module(f"keirin_worker.tasks.{_MODULES[name]}"), name))
        if plan.queue == "train":
            log.info("training on %s", slot.device)
    except Exception:
        log.exception("cannot start")
        return CANNOT_START
    if plan.queue == "schedule":
        sweeper.start(store)

    def wind_down(**_: Any) -> None:
        slot.is_stopping = True

    signals.worker_shutting_down.connect(wind_down, weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Celery then leaves logging as it is
    warnings.filterwarnings("ignore", category=SecurityWarning)  # about pickles as root; only JSON is accepted
    worker = store.broker.app.Worker(
        hostname=plan.name,
        queues=[plan.queue],
        pool_cls="solo",
        concurrency=1,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


def _register(slot: Slot, name: str, handle: Callable[[Slot, str], None]) -> None:
    def run(subject_id: str) -> None:
        handle(slot, subject_id)

    slot.store.broker.app.task(run, name=name, shared=False)
