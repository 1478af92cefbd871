"""Shows the supervisor whether a slot's task makes progress. It works even if the slot's interpreter is stuck."""

import ctypes
from multiprocessing.sharedctypes import RawValue

_IDLE = 0


class Watchdog:
    """Made before the slot's process, so that both sides share its memory."""

    def __init__(self) -> None:
        self._shared = RawValue(ctypes.c_uint64, _IDLE)
        self._started = RawValue(ctypes.c_bool, False)
        self._count, self._still_for = _IDLE, 0.0  # each side has its own

    @property
    def has_started(self) -> bool:
        """Whether the slot got as far as taking tasks."""
        return bool(self._started.value)

    def note_start(self) -> None:
        self._started.value = True

    def beat(self) -> None:
        self._count += 1
        self._shared.value = self._count

    def rest(self) -> None:
        self._shared.value = _IDLE

    def still_for(self, seconds_since_last_look: float) -> float:
        """For the supervisor: how long a task has gone without a beat."""
        count = self._shared.value
        self._still_for = self._still_for + seconds_since_last_look if count == self._count != _IDLE else 0.0
        self._count = count
        return self._still_for
