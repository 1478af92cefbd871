"""How many chunks a second the control plane handles when training costs nothing. See benchmarks/README.md."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from keirin import Client, KeirinError
from tests.support import samples, servers

CASES = {"100 definitions": (1, 100), "1,000 definitions": (1, 1000), "50 jobs of 20": (50, 20)}


@contextmanager
def cluster(folder: Path, n_slots: int) -> Iterator[tuple[Client, dict[str, int]]]:
    """A client, and the process id of each part."""
    with ExitStack() as stack:
        redis, postgres, port = stack.enter_context(servers.Redis()), servers.Postgres(), servers.free_port()
        url = stack.enter_context(postgres).new_database()
        env = {name: value for name, value in os.environ.items() if not name.startswith("KEIRIN_")}
        env |= {"KEIRIN_HOME": str(folder), "KEIRIN_TOKEN": "benchmark"}
        env |= {"KEIRIN_DATABASE_URL": url, "KEIRIN_BROKER_URL": redis.url}
        pids = {"PostgreSQL": postgres.process.pid, "Redis": redis.process.pid}
        log = stack.enter_context((folder / "log").open("w"))
        for name, command in {
            "API": ["keirin_cli", "api", "--port", str(port)],
            "scheduler": ["keirin_cli", "worker", "-Q", "schedule,prepare"],
            "train slots": ["benchmarks.no_op_worker", str(n_slots)],
        }.items():
            process = stack.enter_context(subprocess.Popen([sys.executable, "-m", *command], env=env, stderr=log))
            stack.callback(process.terminate)
            pids[name] = process.pid
        client = stack.enter_context(Client(f"http://127.0.0.1:{port}", "benchmark"))
        for _ in range(600):
            with suppress(KeirinError):
                client.jobs()
                break
        yield client, pids


def cpu_seconds(pids: Mapping[str, int]) -> dict[str, float]:
    def of(root: psutil.Process) -> float:
        total = 0.0
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    return {name: of(psutil.Process(pid)) for name, pid in pids.items()}


def measure(client: Client, pids: Mapping[str, int], dataset: str, n_jobs: int, n_definitions: int) -> dict[str, float]:
    """Milliseconds for each chunk: on the clock, from submitting to the last model, and on each part's CPU."""
    spec = {"definitions": [{"params": {"widths": [8]}}] * n_definitions, "race": {"epochs_per_chunk": 1}}
    before, started = cpu_seconds(pids), time.monotonic()
    jobs = [client.submit(dataset, spec) for _ in range(n_jobs)]
    for job in jobs:
        while client.get(job)["status"] in ("queued", "running"):
            time.sleep(0.1)
    seconds = {"wall": time.monotonic() - started} | {k: v - before[k] for k, v in cpu_seconds(pids).items()}
    jobs = [client.get(job) for job in jobs]
    assert {job["status"] for job in jobs} == {"succeeded"}, jobs
    n_chunks = sum(job["epochs_trained"] for job in jobs)
    return {"chunks": n_chunks, **{name: 1000 * spent / n_chunks for name, spent in seconds.items()}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, cluster(Path(name), options.slots) as (client, pids):
        dataset = client.upload(samples.frame(n_rows=200), folds=1)["id"]
        measure(client, pids, dataset, 4, 20)  # every slot has then started, and loaded the dataset
        rounds = [
            {c: measure(client, pids, dataset, *size) for c, size in CASES.items()} for _ in range(options.rounds)
        ]

    print("| case | chunks | chunks a second (range) | ms a chunk |", " | ".join(f"{p} CPU" for p in pids), "|")
    print("| --- " * (4 + len(pids)) + "|")
    for case in CASES:
        middle = {key: statistics.median(r[case][key] for r in rounds) for key in rounds[0][case]}
        rates = [1000 / r[case]["wall"] for r in rounds]
        rate = f"{1000 / middle['wall']:.0f} ({min(rates):.0f} to {max(rates):.0f})"
        costs = " | ".join(f"{middle[key]:.1f}" for key in ("wall", *pids))
        print(f"| {case} | {middle['chunks']:,.0f} | {rate} | {costs} |")
    few, many, _ = CASES
    print("\nCost of a chunk with 1,000 definitions over that with 100, the median of the rounds:")
    for title, keys in {"wall": ["wall"], "all CPU": list(pids), "scheduler CPU": ["scheduler"]}.items():
        ratios = [sum(r[many][key] for key in keys) / sum(r[few][key] for key in keys) for r in rounds]
        print(f"- {title}: {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main()
