"""What the queue costs on a warm stack with Redis: per chunk, as a share of a race, and in the gain of a worker."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from benchmarks.speed import environments, rounds
from benchmarks.speed.accounting import account, observe
from benchmarks.speed.peers.race import RACES, Net
from benchmarks.speed.rounds import Result, column, spread
from benchmarks.speed.specs import definition_of
from keirin import Client
from tests.support import commands, servers

SMALL, LARGE = Net((128, 128), 0.001), Net((256, 256, 256), 0.001)
# Each case's workers, net, definitions, chunks of each definition, and about how long a chunk is. 0 is one epoch.
CASES = {
    "equal-1": (1, SMALL, 16, 4, 0.0),
    "equal-2": (2, SMALL, 16, 4, 0.0),
    "one-second": (2, LARGE, 8, 3, 1.0),
}


class Stack(NamedTuple):
    client: Client
    dataset: str
    n_workers: int


@contextmanager
def warm_stack(n_workers: int) -> Iterator[Stack]:
    with (
        rounds.scratch_folder() as home,
        servers.Redis() as redis,
        commands.up(home, workers=n_workers, broker_url=redis.url, device="cpu") as server,
    ):
        dataset = server.client.upload(environments.ROOT / "examples" / "adult.csv.gz", "income", folds=1)
        stack = Stack(server.client, dataset["id"], n_workers)
        # A worker that has trained has imported torch and loaded the dataset.
        if not any(race(stack, SMALL, 4, 2, 1)["workers seen"] == n_workers for _ in range(20)):
            raise SystemExit(f"Fewer than {n_workers} workers took chunks.")
        yield stack


def race(stack: Stack, net: Net, n_definitions: int, n_chunks: int, epochs_per_chunk: int) -> Result:
    definitions = [definition_of(RACES["adult"], net) | {"name": f"net-{n}"} for n in range(n_definitions)]
    rules = {"policy": "none", "max_epochs": n_chunks * epochs_per_chunk, "epochs_per_chunk": epochs_per_chunk}
    started = time.perf_counter()
    job = stack.client.wait(stack.client.submit(stack.dataset, {"definitions": definitions, "race": rules}))
    seconds = time.perf_counter() - started
    return {"seconds": seconds, **figures(observe(stack.client, job), stack.n_workers)}


def figures(observed: dict[str, Any], n_workers: int) -> Result:
    spent, chunks = account(**observed, n_workers=n_workers, is_warm=True), observed["chunks"]
    whole, useful = sum(spent.values()), spent["training"] + spent["validation"]
    workers = {chunk["worker"] for chunk in chunks}
    # Under `policy: none` a chunk is always ready, so every gap between a worker's chunks is a cost.
    of_each = [[chunk for chunk in chunks if chunk["worker"] == worker] for worker in workers]
    engaged = sum(max(column(own, "ended")) - min(column(own, "started")) for own in of_each)
    return {
        "chunks": len(chunks),
        "workers seen": len(workers),
        "useful ms": 1000 * useful * n_workers / len(chunks),
        "further ms": 1000 * (engaged - useful * n_workers) / len(chunks),
        "checkpoint ms": 1000 * spent["checkpoints"] * n_workers / len(chunks),
        "training share": spent["training"] / whole,
        "useful share": useful / whole,
    }


def main(arguments: Sequence[str] | None = None) -> None:
    options = rounds.parser_of(__doc__, CASES).parse_args(arguments)
    if shutil.which("redis-server") is None:
        print("The cost of a chunk is left out: redis-server is not installed.\n")
        return
    environments.compile_sources()
    with ExitStack() as running:
        stacks = {n: running.enter_context(warm_stack(n)) for n in {CASES[name][0] for name in options.only}}

        def run(stack: Stack, sizes: tuple[Net, int, int, int], _: int) -> Result:
            return race(stack, *sizes)

        contenders = {}
        for name in options.only:
            n_workers, net, n_definitions, n_chunks, seconds = CASES[name]
            n_epochs = round(1000 * seconds / race(stacks[n_workers], net, 2, 2, 1)["useful ms"]) if seconds else 1
            contenders[name] = partial(run, stacks[n_workers], (net, n_definitions, n_chunks, max(n_epochs, 1)))
        results = rounds.take_turns("chunks", contenders, options.rounds)

    rows = [
        {
            "case": name,
            "chunks": spread(column(runs, "chunks"), ".0f"),
            "seconds": spread(column(runs, "seconds"), ".1f"),
            "a chunk trains and validates, ms": spread(column(runs, "useful ms"), ".0f"),
            "and costs further, ms": spread(column(runs, "further ms"), ".1f"),
            "of which checkpoints": spread(column(runs, "checkpoint ms"), ".1f"),
            "share training": spread(column(runs, "training share"), ".1%"),
            "with validation": spread(column(runs, "useful share"), ".1%"),
            "stolen": rounds.stolen(runs),
        }
        for name, runs in results.items()
    ]
    rounds.print_table("Chunks on a warm stack with Redis", rows)
    if {"equal-1", "equal-2"} <= set(results):
        print(f"Two workers are {rounds.ratio(results['equal-1'], results['equal-2'])} times as fast as one.\n")


if __name__ == "__main__":
    main()
