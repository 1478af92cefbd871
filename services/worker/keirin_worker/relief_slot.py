"""How a slot starts its relief: `python -m keirin_worker.relief_slot QUEUE INDEX NUMBER`. See runtime/relief.py."""

import os
import signal
import sys
import time
from functools import partial

from keirin.runtime import imports, logs, parent_watch
from keirin.settings import Settings

with imports.gc_frozen():
    from keirin.store import Store
    from keirin_worker.runtime import relief, sweeper
    from keirin_worker.runtime.consumer import despite_outage, handlers, run_task
    from keirin_worker.runtime.slot import Slot, SlotConfig, slot_name

_SECONDS_BETWEEN_LOOKS = 0.05
_SECONDS_TO_STAY = 60


def main(queue: str, index: int, number: int) -> None:
    """It takes its work from the tables and not from the broker, which would hand it anybody's."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the slot that it relieves
    logs.configure()
    store, name = Store(Settings.from_environment()), slot_name(f"{queue}-relief-{number}")
    if (lifeline := parent_watch.inherited()) is not None:
        parent_watch.die_with(lifeline, last_act=partial(sweeper.hand_back_from, store, name))
    watchdog = relief.Alarm(store.settings.stall_seconds)
    slot = Slot(store, SlotConfig(queue=queue, index=index, name=name, watchdog=watchdog, relief=number))
    handle = handlers(queue)
    relief.watch_line(slot)
    while (seconds := relief.seconds_since_called(slot)) < _SECONDS_TO_STAY:
        with despite_outage():
            if not seconds and (entry := slot.turns.next_shut_out()):
                with slot.turns.serving(entry):
                    run_task(slot, entry.task, handle[entry.task], entry.id)
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    slot.code.stop()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    os._exit(0)
