"""The live leaderboard, in a terminal or in a notebook."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from keirin.errors import printable
from keirin.formatting import counted, figure
from keirin.sdk.client import Client, Record
from keirin.sdk.event_lines import event_line
from keirin.sdk.result import best_first

_STYLES = {"training": "bold cyan", "completed": "green", "pruned": "dim", "cancelled": "dim", "failed": "red"}
_EVENT_STYLES = {"job.warning": "yellow", "definition.output": "dim"}
_BLOCKS = "▁▂▃▄▅▆▇█"
_CURVE_WIDTH = 12
_NAME_WIDTH = 28
_NARROWEST_FOR_CURVES = 72
_MOST_ROWS = 15
_NOTEBOOK_SECONDS = 0.5  # between two pictures


@contextmanager
def in_terminal(client: Client, job: Record) -> Iterator["Board"]:
    console = Console(stderr=True)
    board = Board(client, job, console)
    is_shared = bool(sys.stdout and sys.stdout.isatty())  # then what is printed must go above the board
    with Live(get_renderable=board.render, console=console, refresh_per_second=6, redirect_stdout=is_shared):
        yield board


@contextmanager
def in_notebook(client: Client, job: Record) -> Iterator["Board"]:
    """One output that is replaced again and again. Rich's own `Live` would need ipywidgets there."""
    from IPython.display import display

    board, has_ended = Board(client, job, Console(force_jupyter=False, width=115, height=25)), threading.Event()

    def picture() -> Padding:
        return Padding(board.render(), 0)  # a Group cannot show itself as HTML

    def refresh() -> None:
        while not has_ended.wait(_NOTEBOOK_SECONDS):
            output.update(picture())

    output = display(picture(), display_id=True)
    (thread := threading.Thread(target=refresh, daemon=True)).start()
    try:
        yield board
    finally:
        has_ended.set()
        thread.join()
        output.update(picture())


class Board:
    def __init__(self, client: Client, job: Record, console: Console) -> None:
        self._client, self._console = client, console
        self._job, self._job_seen_at = job, time.monotonic()
        self._definitions: dict[str, Record] = {}

    def note(self, event: Record) -> None:
        kind, data = event["event"], event["data"]
        if kind in ("job.warning", "job.refit", "definition.output"):
            self._console.print(Text(event_line(event, None) or "", _EVENT_STYLES.get(kind, "")))
        elif kind == "job.status":
            self._refresh_job()
        elif kind in ("definition.status", "definition.epoch"):
            if data["name"] not in self._definitions:
                self._refresh_job()  # its metric is settled together with its first definitions
                listed: dict[str, Record] = {d["name"]: d | {"curve": []} for d in self._client.definitions(self._job)}
                self._definitions = listed | self._definitions
            definition = self._definitions[data["name"]]
            definition |= data
            if kind == "definition.epoch" and data["validation"]:
                definition["curve"].append(data["validation"][self._job["metric"]])

    def _refresh_job(self) -> None:
        self._job, self._job_seen_at = self._client.get(self._job), time.monotonic()

    def render(self) -> Group:
        """Runs on the display's own thread. Users' text goes in as Text, so it is never read as markup."""
        metric = self._job["metric"]
        ranked = best_first(self._definitions.values())
        if not ranked:
            doing = "Waiting for a worker" if self._job["status"] == "queued" else self._job["status"]
            return Group(Text(f"{doing}…", "dim"))
        table = Table(box=None, pad_edge=False, header_style="bold", expand=True)
        table.add_column("#", justify="right")
        table.add_column("definition", no_wrap=True, max_width=_NAME_WIDTH)
        for heading in ("epoch", printable(metric)):
            table.add_column(Text(heading), justify="right", no_wrap=True, min_width=6)
        shows_curves = self._console.width >= _NARROWEST_FOR_CURVES
        if shows_curves:
            table.add_column("curve", no_wrap=True, min_width=_CURVE_WIDTH)
        table.add_column("status", no_wrap=True, ratio=1)  # it takes the width that the others leave
        n_shown = max(min(self._console.height - 4, _MOST_ROWS), 1)
        for place, d in enumerate(ranked[:n_shown], start=1):
            status = f"{d['status']}: {d['reason']}" if d["reason"] else d["status"]
            curve = [_sparkline(d["curve"])] if shows_curves else []
            cells = (place, d["name"], d["epoch"], figure(d["score"]), *curve, status)
            table.add_row(*(Text(printable(str(cell))) for cell in cells), style=_STYLES.get(d["status"]))
        return Group(Text(), table, Text(self._footer(ranked), "dim"), Text())

    def _footer(self, definitions: list[Record]) -> str:
        job = self._job
        seconds = job["seconds"] + (time.monotonic() - self._job_seen_at if job["status"] == "running" else 0)
        counts = ", ".join(f"{n} {status}" for status, n in Counter(d["status"] for d in definitions).items())
        epochs = counted(sum(d["epoch"] for d in definitions), "epoch")
        return f"{job['status']} · {seconds:.0f} s · {epochs} · {counts}"


def _sparkline(curve: list[float]) -> str:
    if len(curve) < 2:
        return ""
    n_points = min(len(curve), _CURVE_WIDTH)
    points = [curve[i * (len(curve) - 1) // (n_points - 1)] for i in range(n_points)]
    low, span = min(points), max(points) - min(points) or 1
    return "".join(_BLOCKS[round((point - low) / span * (len(_BLOCKS) - 1))] for point in points)
