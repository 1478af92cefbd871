"""One owner loads a server while another predicts single rows, uploads a small table and races one epoch on it.

It exits with 1 if any of them fails, or passes a bound below.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.fairness import one_user
from benchmarks.fairness.loads import ONE_EPOCH, Loads
from benchmarks.fairness.server import Owner, Server, running
from tests.support import samples

MOST_SLOWDOWN, MOST_JOB_SECONDS, MOST_API_MIB = 5, 15, 1024

_HEAD_START_SECONDS = 1.0  # of the load
_LEAST_SECONDS = 3.0  # of predicting
_PAUSE_SECONDS = 0.02  # between two predictions
_ROW = {"rows": [{"height": 1, "width": 0, "colour": "red"}]}


def race(owner: Owner) -> tuple[dict[str, Any], float]:
    """With the default folds and refit. The seconds go from the upload's start to the model."""
    started, client = time.monotonic(), owner.client
    return client.wait(client.submit(client.upload(samples.frame()), ONE_EPOCH)), time.monotonic() - started


def predictions(owner: Owner, model: str, is_done: Callable[[], bool] = lambda: True) -> tuple[float, int, int]:
    """The 95th percentile in milliseconds, how many were sent, and how many of those or of the probes failed."""
    seconds, n_failed, end = [], 0, time.monotonic() + _LEAST_SECONDS
    while (started := time.monotonic()) < end or not is_done():
        n_failed += not owner.http.post(f"/v1/models/{model}/predict", json=_ROW).is_success
        seconds.append(time.monotonic() - started)
        if len(seconds) % 10 == 0:
            n_failed += not owner.http.get("/healthz", timeout=1).is_success
        time.sleep(_PAUSE_SECONDS)
    return 1000 * float(np.percentile(seconds, 95)), len(seconds), n_failed


def replay(server: Server, only: list[str]) -> bool:
    loads, model, is_fair = Loads(server), race(server.light)[0]["model"], True
    predictions(server.light, model)  # which loads the model
    idle, _, _ = predictions(server.light, model)
    print(f"With nothing else going on, the 95th percentile of a one-row prediction is {idle:.1f} ms.\n")
    print("| one owner | and gets | other's p95, times idle | failed | upload and job, s | API, MiB | worker, MiB |")
    print("| --- " * 7 + "|")
    for name, make in loads.by_name().items():
        if only and not any(word in name for word in only):
            continue
        load = make()
        loads.answers.clear()
        server.start_afresh()
        with ThreadPoolExecutor(1) as pool, load():
            time.sleep(_HEAD_START_SECONDS)
            racing = pool.submit(race, server.light)
            p95, n_sent, n_failed = predictions(server.light, model, racing.done)
        (_, seconds), (api, worker) = racing.result(), server.peak_mib()
        holds = not n_failed and p95 <= MOST_SLOWDOWN * idle and seconds <= MOST_JOB_SECONDS and api <= MOST_API_MIB
        figures = f"{p95 / idle:.1f} | {n_failed} of {n_sent} | {seconds:.1f} | {api:.0f} | {worker:.0f}"
        print(f"| {name} | {', '.join(sorted(loads.answers))} | {figures} |{'' if holds else ' MISSED'}", flush=True)
        is_fair &= holds
    return is_fair


def main() -> None:
    parts = ("sqlite", "postgres", "one-user")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=parts, action="append", help="left out: all. postgres goes with Redis")
    parser.add_argument("--only", metavar="WORD", action="append", default=[], help="the loads whose name has it")
    options, results = parser.parse_args(), []
    for part in options.part or parts:
        print(f"\n## {part}\n")
        with tempfile.TemporaryDirectory() as name:
            with running(Path(name, "home"), part) as server:
                if part != "one-user":
                    results.append(replay(server, options.only))
                    continue
                models = one_user.trained(server.light.client, Path(name))
            for finding, holds in one_user.findings(Path(name), models):
                print(f"- {finding}{'' if holds else ' MISSED'}", flush=True)
                results.append(holds)
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
