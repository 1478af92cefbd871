"""A relief slot works for other owners while a slot is held by work that cannot stop, such as a very long epoch.

Giving that work up would lose it, perhaps every time. So the two share the machine until it ends. The held slot starts
the process and keeps touching a file, and the relief slot takes work only while that file is fresh. A lock on the file
lets a home have one for each queue. It may be held in its turn, and then calls another.
"""

import fcntl
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from sqlalchemy.exc import SQLAlchemyError

from keirin.errors import KeirinError
from keirin.runtime import parent_watch
from keirin.settings import Settings
from keirin_worker.runtime.slot import Slot
from keirin_worker.runtime.watchdog import Watchdog

_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_OF_A_CALL = 1.0
_MOST_IN_A_CHAIN = 3

log = logging.getLogger(__name__)


def watch_line(slot: Slot) -> None:
    """From a thread, end the slot's turn when others wait, and call for relief if it does not end."""

    def watch() -> None:
        (lifeline, _), process = os.pipe(), None  # the other end closes with this process
        while True:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            process = process if process and process.poll() is None else None
            try:
                if slot.turns.look() and slot.config.relief < _MOST_IN_A_CHAIN:
                    process = _call(slot, lifeline) or process
            except (SQLAlchemyError, OSError, KeirinError) as error:
                log.debug("cannot look after those who wait: %s", error)

    threading.Thread(target=watch, name="line", daemon=True).start()


def seconds_since_called(slot: Slot) -> float:
    """For a relief slot. It is 0 while the call lasts."""
    called_at = _bell(slot.store.settings, slot.config.queue, slot.config.relief).stat().st_mtime
    return max(time.time() - called_at - _SECONDS_OF_A_CALL, 0.0)


class Alarm(Watchdog):
    """A relief slot has no supervisor, so the system ends it if it hangs."""

    def __init__(self, seconds: float) -> None:
        self._seconds = min(int(seconds) + 1, 2**31 - 1)

    def beat(self) -> None:
        signal.alarm(self._seconds)

    def rest(self) -> None:
        signal.alarm(0)


def _call(slot: Slot, lifeline: int) -> "subprocess.Popen[bytes] | None":
    """The new process, unless there is one already."""
    settings, config = slot.store.settings, slot.config
    (path := _bell(settings, config.queue, config.relief + 1)).touch()
    with path.open("a") as bell:
        try:
            fcntl.flock(bell, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return None
        log.info("another owner waits, and gets a relief slot")
        arguments = [config.queue, str(config.index), str(config.relief + 1)]
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "keirin_worker.relief_slot", *arguments],
            env={**os.environ, **settings.to_environment(), parent_watch.VARIABLE: str(lifeline)},
            stdin=subprocess.DEVNULL,
            pass_fds=(lifeline, bell.fileno()),
        )


def _bell(settings: Settings, queue: str, number: int) -> Path:
    return settings.folder("relief") / f"{queue}-{number}"
