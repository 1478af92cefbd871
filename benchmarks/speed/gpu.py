"""Keirin's learner beside the tuned loop, with several processes on one GPU. It needs neither a server nor data."""

import multiprocessing
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from statistics import mean
from typing import Any

from benchmarks.speed import rounds
from benchmarks.speed.checkout import keirin_in_reach
from benchmarks.speed.peers.race import RACES
from benchmarks.speed.rounds import Result, column, spread

_SECONDS_BETWEEN_SAMPLES = 0.1


def serve(loop: str, device_name: str, share: float, pipe: Connection) -> None:
    """For each order, train whole passes over a race's shapes, an epoch each, until its seconds have passed."""
    from benchmarks.speed import synthetic

    device = synthetic.claim(loop, device_name)
    epochs = {title: synthetic.epochs_of(loop, race, device, share) for title, race in RACES.items()}
    for epoch in (epoch for of_race in epochs.values() for epoch in of_race):
        epoch()  # untimed: it loads kernels and allocates
    pipe.send(synthetic.describe(device))
    while True:
        title, seconds = pipe.recv()
        started, n_epochs = time.perf_counter(), 0
        while time.perf_counter() - started < seconds:
            for epoch in epochs[title]:
                epoch()
            n_epochs += len(epochs[title])
        pipe.send(n_epochs / (time.perf_counter() - started))


@contextmanager
def trainers(loops: Sequence[str], n_each: int, device: str, share: float) -> Iterator[dict[str, list[Connection]]]:
    """Each loop has processes of its own, since Keirin's set torch to be deterministic."""
    context, processes, pipes = multiprocessing.get_context("spawn"), [], {loop: [] for loop in loops}
    try:
        for loop in list(loops) * n_each:
            ours, theirs = context.Pipe()
            processes.append(context.Process(target=serve, args=(loop, device, share, theirs)))
            processes[-1].start()
            theirs.close()
            pipes[loop].append(ours)
        yield pipes
    finally:
        for process in processes:
            process.terminate()
            process.join()


def busy_share(uuid: str) -> float | None:
    """The share of the driver's last sampling period in which a kernel ran. None if it does not say."""
    query = ["nvidia-smi", f"--id={uuid}", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"]
    with suppress(FileNotFoundError, ValueError):
        return float(subprocess.run(query, capture_output=True, text=True, check=False).stdout) / 100
    return None


def measure(pipes: Sequence[Connection], title: str, seconds: float, uuid: str | None, _: int) -> Result:
    started, samples = time.perf_counter(), []
    for pipe in pipes:
        pipe.send((title, seconds))
    time.sleep(seconds / 2)  # the driver's figure looks back, by up to a second
    while uuid and time.perf_counter() - started < seconds:
        if (share := busy_share(uuid)) is not None and not any(pipe.poll() for pipe in pipes):
            samples.append(share)
        time.sleep(_SECONDS_BETWEEN_SAMPLES)
    return {"ms": 1000 / sum(pipe.recv() for pipe in pipes), "busy": mean(samples) if samples else None}


def rows_of(results: dict[tuple[str, int], list[Result]]) -> list[dict[str, Any]]:
    rows = []
    for (loop, n_processes), runs in results.items():
        busy = [share for share in column(runs, "busy") if share is not None]
        rows.append(
            {
                "loop": loop,
                "processes": n_processes,
                "ms an epoch": spread(column(runs, "ms"), ".1f"),
                "over the tuned loop's": rounds.ratio(runs, results.get(("tuned", n_processes)), "ms"),
                "device busy": spread(busy, ".0%") if busy else "not known",
                "stolen": rounds.stolen(runs),
            }
        )
    return rows


def main(arguments: Sequence[str] | None = None) -> None:
    parser = rounds.parser_of(__doc__)
    loops = ["keirin", "tuned"]
    further = ["keirin-bf16", "keirin-cuda-graphs"]
    parser.add_argument("--only", nargs="+", choices=[*loops, *further], default=loops, help="what to run")
    parser.add_argument("--device", default="cuda", help="such as cuda:1, or cpu")
    parser.add_argument("--processes", nargs="+", type=rounds.count, default=[1, 2, 4], help="on the device at once")
    parser.add_argument("--seconds", type=float, default=2.0, help="of one measurement, at least")
    parser.add_argument("--share", type=float, default=1.0, help="of each race's training rows")
    options = parser.parse_args(arguments)
    if not (options.seconds > 0 and options.share > 0):
        parser.error("--seconds and --share must be above 0")

    cases = [(loop, n) for n in options.processes for loop in options.only]
    with keirin_in_reach(), trainers(options.only, max(options.processes), options.device, options.share) as pipes:
        try:
            device, *_ = [pipe.recv() for own in pipes.values() for pipe in own]
            for title in RACES:
                contenders = {
                    f"{loop} x {n}": partial(measure, pipes[loop][:n], title, options.seconds, device["uuid"])
                    for loop, n in cases
                }
                results = dict(zip(cases, rounds.take_turns(title, contenders, options.rounds).values(), strict=True))
                rounds.print_table(f"The nets of {title} on {device['name']}", rows_of(results))
        except EOFError:
            raise SystemExit("A training process failed. Its error is above.") from None


if __name__ == "__main__":
    main()
