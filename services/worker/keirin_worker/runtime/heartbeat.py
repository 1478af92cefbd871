"""Says that a slot is there, to the tables and to Flower, from a thread: Celery's timers stop while a task runs."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import keirin
from keirin.store import workers
from keirin_worker.runtime.slot import Slot

_SHORTEST_PERIOD, _LONGEST_PERIOD = 1.0, 5.0
_REPORTS_MISSED = 4  # after which a slot no longer counts as there

log = logging.getLogger(__name__)


@contextmanager
def reported(slot: Slot) -> Iterator[None]:
    store, name, has_left = slot.store, slot.config.name, threading.Event()
    period = min(max(store.settings.lease_seconds / _REPORTS_MISSED, _SHORTEST_PERIOD), _LONGEST_PERIOD)
    facts = {
        "queue": slot.config.queue,
        "host": socket.gethostname(),
        "device": str(slot.device) if slot.config.has_device else None,
        "version": keirin.__version__,
    }

    def report(is_there: bool) -> None:
        try:
            with store.write() as tx:
                if is_there:
                    workers.report(tx, name, seconds=_REPORTS_MISSED * period, **facts)
                else:
                    workers.remove(tx, name)
            if store.settings.task_events:
                with store.broker.app.events.default_dispatcher(hostname=name) as events:
                    events.send("worker-heartbeat" if is_there else "worker-offline", freq=period)
        except Exception as error:  # whatever is down, the next report must still be tried
            log.debug("cannot report: %s", error)

    def keep_reporting() -> None:
        report(True)
        while not has_left.wait(period):
            report(True)
            slot.tidy()
        report(False)

    thread = threading.Thread(target=keep_reporting, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_left.set()
        thread.join(period)
