"""The latency of one row over HTTP, rows a second in bulk, and the memory of `keirin predict`. Linux only.

See benchmarks/README.md.
"""

import argparse
import csv
import gzip
import http.client
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from benchmarks.steal import Steal
from keirin import Client, limits
from tests.support.commands import up

ADULT = Path(__file__).resolve().parents[1] / "examples" / "adult.csv.gz"
LABEL = "income"
NET = {"name": "small", "family": "mlp", "params": {"widths": [64, 64]}}
# A name, the folds and the job's spec. A net's speed does not depend on how long it has trained.
MODELS: list[tuple[str, int, dict[str, Any]]] = [
    ("trees", 1, {}),
    ("net", 1, {"definitions": [NET], "race": {"max_epochs": 2}}),
    ("five nets", 5, {"definitions": [NET], "race": {"max_epochs": 2}}),
]
ENDLESS = {
    "definitions": [{**NET, "name": f"net-{n}"} for n in range(8)],
    "race": {"policy": "none", "max_epochs": limits.EPOCHS},
}
N_WARMING = 20
N_APART = 15
# The command, which then says how much memory it took. getrusage would count this process's as well.
MEASURED = """
import atexit, re, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
from keirin_cli.main import main
main()
"""


def adult_lines() -> list[str]:
    return gzip.decompress(ADULT.read_bytes()).decode().splitlines(keepends=True)


def write_rows(path: Path, n_rows: int) -> Path:
    header, *lines = adult_lines()
    with path.open("w") as file:
        file.write(header)
        file.writelines(islice(cycle(lines), n_rows))
    return path


def train(client: Client, folder: Path) -> None:
    for name, folds, spec in MODELS:
        if not (folder / name).exists():
            job = client.wait(client.submit(client.upload(ADULT, LABEL, folds=folds), spec))
            client.download(job, folder / name)


@contextmanager
def racing(client: Client) -> Iterator[None]:
    job = client.submit(client.upload(ADULT, LABEL), ENDLESS)
    next(event for event in client.events(job) if event["event"] == "definition.epoch")
    before = client.get(job)["epochs_trained"]
    yield
    after = client.get(job)
    assert after["status"] == "running" and after["epochs_trained"] > before, "the race did not last"
    client.cancel(job)


def milliseconds(env: dict[str, str], path: str, bodies: Sequence[bytes | None], pause: float = 0) -> list[float]:
    """Of each request, on one connection. A body of None is a GET."""
    headers, spent = {"Authorization": f"Bearer {env['KEIRIN_TOKEN']}"}, []
    random = np.random.RandomState(0)
    with closing(http.client.HTTPConnection(urlsplit(env["KEIRIN_URL"]).netloc)) as connection:
        connection.connect()
        for body in bodies:
            time.sleep(pause * random.uniform(0.95, 1.05))  # out of step with any polling
            started = time.perf_counter()
            connection.request("POST" if body else "GET", path, body, headers)
            response = connection.getresponse()
            answer = response.read()
            spent.append(1000 * (time.perf_counter() - started))
            assert response.status == 200, answer
    return spent


def latency(server: Any, models: dict[str, str], n_requests: int) -> None:
    rows = csv.DictReader(io.StringIO("".join(adult_lines()[: n_requests + 1])))
    bodies = [json.dumps({"rows": [row]}).encode() for row in rows]
    paths = {name: f"/v1/models/{model}/predict" for name, model in models.items()}

    def report(stack: str, name: str, sent: Sequence[bytes], pause: float = 0) -> None:
        milliseconds(server.env, paths[name], bodies[:N_WARMING])
        bare = np.median(milliseconds(server.env, "/healthz", [None] * n_requests))
        spent = milliseconds(server.env, paths[name], sent, pause)
        median, tail = np.median(spent), f"{np.percentile(spent, 99):.1f}" if len(spent) >= 100 else ""
        print(f"| {stack} | {name} | {median:.1f} | {tail} | {bare:.2f} | {median / bare:.0f} |", flush=True)

    print("| stack | model | median ms | 99th percentile | `/healthz` ms | ratio |\n" + "| --- " * 6 + "|")
    for name in models:
        report("idle", name, bodies)
    with racing(server.client):
        for name in models:
            report("racing", name, bodies)
        report("racing, requests a second apart", "trees", bodies[:N_APART], pause=1)
    print()


def bulk_over_http(client: Client, models: dict[str, str], rows: Path, n_rows: int) -> None:
    print(f"| model | rows a second over HTTP, {n_rows:,} in a request |\n| --- | --- |")
    for name, model in models.items():
        client.predict(model, write_rows(rows.with_name("few.csv"), 10))
        started = time.perf_counter()
        assert len(client.predict(model, rows)) == n_rows
        print(f"| {name} | {n_rows / (time.perf_counter() - started):,.0f} |", flush=True)
    print()


def offline(model: Path, rows: Path, n_rows: int) -> tuple[float, float]:
    """The whole command's seconds, and its peak in MiB."""
    out, started = rows.with_name("predictions.csv"), time.perf_counter()
    command = [sys.executable, "-c", MEASURED, "predict", model, rows, "--out", out]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    seconds = time.perf_counter() - started
    with out.open("rb") as file:
        assert sum(1 for _ in file) == n_rows + 1
    return seconds, int(done.stdout) / 1024


def bulk_offline(folder: Path, names: Sequence[str], scratch: Path, sizes: Sequence[int]) -> None:
    print("| model | rows | seconds | rows a second | peak MiB | peak over the first |\n" + "| --- " * 6 + "|")
    files = {n_rows: write_rows(scratch / f"{n_rows}.csv", n_rows) for n_rows in sizes}
    for name in names:
        peaks = []
        for n_rows, rows in files.items():
            seconds, peak = offline(folder / name, rows, n_rows)
            peaks.append(peak)
            cells = f"{n_rows:,} | {seconds:.1f} | {n_rows / seconds:,.0f} | {peak:.0f} | {peak / peaks[0]:.2f}"
            print(f"| {name} | {cells} |", flush=True)
    print()


def main() -> None:
    parts, names = ["latency", "http", "offline"], [name for name, *_ in MODELS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=parts, default=parts)
    parser.add_argument("--offline-models", nargs="+", choices=names, default=names)
    parser.add_argument("--requests", type=int, default=300, help="for each line of latencies")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000], help="for `keirin predict`")
    parser.add_argument("--keep-models", type=Path, metavar="DIR", help="train only those that are not there yet")
    options, steal = parser.parse_args(), Steal()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        os.environ["KEIRIN_HOME"] = str(scratch / "home")
        folder = options.keep_models or scratch
        with up(scratch / "home", workers=1) as server:
            train(server.client, folder)
            models = {name: server.client.import_model(folder / name)["id"] for name in names}
            if "http" in options.parts:
                bulk_over_http(server.client, models, write_rows(scratch / "rows.csv", 100_000), 100_000)
            if "latency" in options.parts:
                latency(server, models, options.requests)
        if "offline" in options.parts:
            bulk_offline(folder, options.offline_models, scratch, options.rows)
    print(f"Stolen by the host: {steal.share():.1%} of the time.")


if __name__ == "__main__":
    main()
