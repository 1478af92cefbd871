"""The live leaderboard."""

import time
from collections import Counter

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from keirin.errors import printable
from keirin.sdk.client import Client, Record
from keirin.sdk.result import best_first
from keirin_cli import texts

_STYLES = {"training": "bold cyan", "completed": "green", "pruned": "dim", "cancelled": "dim", "failed": "red"}
_EVENT_STYLES = {"job.warning": "yellow", "definition.output": "dim"}
_BLOCKS = "▁▂▃▄▅▆▇█"
_CURVE_WIDTH = 12
_NAME_WIDTH = 28
_NARROWEST_FOR_CURVES = 72
_MOST_ROWS = 15


def follow_live(client: Client, job: Record) -> Record:
    console = Console(stderr=True)
    board = _Board(client, job, console)
    with Live(get_renderable=board.render, console=console, refresh_per_second=6, redirect_stdout=False):
        return client.wait(job, board.note)


class _Board:
    def __init__(self, client: Client, job: Record, console: Console) -> None:
        self._client, self._console = client, console
        self._job, self._job_seen_at = job, time.monotonic()
        self._definitions: dict[str, Record] = {}

    def note(self, event: Record) -> None:
        kind, data = event["event"], event["data"]
        if kind in ("job.warning", "job.refit", "definition.output"):
            self._console.print(Text(texts.event(event, None) or "", _EVENT_STYLES.get(kind, "")))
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
            cells = (place, d["name"], d["epoch"], texts.figure(d["score"]), *curve, status)
            table.add_row(*(Text(printable(str(cell))) for cell in cells), style=_STYLES.get(d["status"]))
        return Group(Text(), table, Text(self._footer(ranked), "dim"), Text())

    def _footer(self, definitions: list[Record]) -> str:
        job = self._job
        seconds = job["seconds"] + (time.monotonic() - self._job_seen_at if job["status"] == "running" else 0)
        counts = ", ".join(f"{n} {status}" for status, n in Counter(d["status"] for d in definitions).items())
        epochs = texts.counted(sum(d["epoch"] for d in definitions), "epoch")
        return f"{job['status']} · {seconds:.0f} s · {epochs} · {counts}"


def _sparkline(curve: list[float]) -> str:
    if len(curve) < 2:
        return ""
    n_points = min(len(curve), _CURVE_WIDTH)
    points = [curve[i * (len(curve) - 1) // (n_points - 1)] for i in range(n_points)]
    low, span = min(points), max(points) - min(points) or 1
    return "".join(_BLOCKS[round((point - low) / span * (len(_BLOCKS) - 1))] for point in points)
