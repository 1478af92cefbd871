"""Ties a process's life to its parent's through a pipe, the lifeline. It closes however the parent ends."""

import os
import threading
from collections.abc import Callable

VARIABLE = "KEIRIN_LIFELINE_FD"


def inherited() -> int | None:
    """The pipe's reading end, if the embedded stack started this service."""
    return int(os.environ[VARIABLE]) if VARIABLE in os.environ else None


def die_with(descriptor: int, *, last_act: Callable[[], None] = lambda: None) -> None:
    def watch() -> None:
        os.read(descriptor, 1)
        try:
            last_act()
        finally:
            os._exit(0)

    threading.Thread(target=watch, name="lifeline", daemon=True).start()
