"""Shows a race where somebody is looking: in a terminal or in a notebook."""

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from keirin.errors import printable
from keirin.sdk.client import Client, Record

if TYPE_CHECKING:
    from keirin.sdk.board import Board


def on_terminal() -> bool:
    return bool(sys.stderr and sys.stderr.isatty()) and os.environ.get("TERM") != "dumb" and not _in_notebook()


def busy(doing: str, *, is_wanted: bool = True) -> AbstractContextManager[object]:
    """A spinner that leaves no trace, and only on a terminal."""
    if not (is_wanted and on_terminal()):
        return nullcontext()
    from rich.console import Console
    from rich.text import Text

    return Console(stderr=True).status(Text(printable(doing), "dim"))


def watch(client: Client, job: Record, on_event: Callable[[Record], object], *, is_wanted: bool) -> Record:
    """As `client.wait`, with the board. The job's warnings are left to `on_event`."""
    shown: AbstractContextManager[Board | None] = nullcontext()
    if is_wanted and (on_terminal() or _in_notebook()):
        from keirin.sdk.board import in_notebook, in_terminal

        shown = (in_terminal if on_terminal() else in_notebook)(client, job)

    def note(event: Record) -> None:
        if board and event["event"] != "job.warning":
            board.note(event)
        on_event(event)

    with shown as board:
        return client.wait(job, note)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
