"""What came of a race of a user's own code."""

import json
import math
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from keirin.model.folder import PARAMS, REPORTS, STATE, write_folder
from keirin.sdk.client import Client, Record


class Result:
    """`params` and `score` are the winner's, and `job` is the job's record.

    `leaderboard` has the definitions' records, best first, and `importance` says which parameters mattered.
    """

    def __init__(self, client: Client, job: Record, out: Path | None) -> None:
        self.job, winner = job, job["winner"]
        self.params: dict[str, Any] = winner["params"]
        self.score: float = winner["validation"][job["metric"]]
        self.leaderboard = sorted(best_first(client.definitions(job)), key=lambda one: one["name"] != winner["name"])
        self.importance = importance(client, job)
        self._state = client._report(job, STATE)
        if out is not None:
            files = {PARAMS: f"{json.dumps(self.params, indent=2)}\n".encode(), STATE: self._state}
            write_folder(out, files | {name: client._report(job, name) for name in REPORTS}, "result")

    @cached_property
    def state(self) -> dict[str, Any]:
        """By name, what was given to `run.epochs`, at the winner's best epoch. A net is its `state_dict`."""
        from keirin.tuning import state_file

        return state_file.loads(self._state)

    def __repr__(self) -> str:
        return f"Result({self.job['metric']}={self.score:.6g}, params={self.params})"


def best_first(definitions: Iterable[Record]) -> list[Record]:
    return sorted(definitions, key=lambda d: math.inf if d["merit"] is None or d["status"] == "failed" else -d["merit"])


def importance(client: Client, job: Record) -> dict[str, float]:
    return {item["name"]: item["importance"] for item in json.loads(client._report(job, "importance"))["items"]}
