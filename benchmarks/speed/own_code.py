"""One script, examples/tune_pytorch.py, raced by Keirin, Optuna and Ray Tune. And what a warm chunk of it costs."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.speed import environments, rounds
from benchmarks.speed.peers.race import ETA, N_WORKERS
from benchmarks.speed.rounds import Result, column, spread
from tests.support import commands, servers

EXAMPLES = environments.ROOT / "examples"
POLICIES = {"keirin": "halving", "keirin-asha": "asha"}
PEERS = ("optuna", "ray")
MAX_EPOCHS = 27


def drawn(count: int, seed: int) -> list[dict[str, float]]:
    """From the example's own space. Every contender gets the same ones, in the same order."""
    draw = Random(seed)
    return [
        {"width": draw.choice([32, 64, 128, 256]), "dropout": draw.uniform(0, 0.5), "lr": 1e-4 * 300 ** draw.random()}
        for _ in range(count)
    ]


def tune_arguments(scratch: Path, definitions: Sequence[object], race: dict[str, object]) -> list[object]:
    spec = {"definitions": [{"params": params} for params in definitions], "race": race}
    (scratch / "spec.json").write_text(json.dumps(spec))
    options = ["--spec", scratch / "spec.json", "--maximize", "accuracy", "--out", scratch / "out", "--json"]
    return [environments.KEIRIN, "tune", EXAMPLES / "tune_pytorch.py:train", *options]


def run_keirin(policy: str, count: int, seed: int) -> Result:
    with rounds.scratch_folder() as scratch:
        command = tune_arguments(scratch, drawn(count, seed), {"policy": policy, "eta": ETA, "max_epochs": MAX_EPOCHS})
        env = environments.keirin_variables(scratch)
        seconds, printed = rounds.timed([*command, "--workers", N_WORKERS], env=env, cwd=scratch)
    job = json.loads(printed)
    return {"seconds": seconds, "epochs": job["epochs_trained"], "score": job["winner"]["validation"]["accuracy"]}


def run_peer(name: str, python: Path, count: int, seed: int) -> Result:
    apart = environments.APART if name == "ray" else []
    command = [
        *apart,
        python,
        "-m",
        "benchmarks.speed.peers.own_code",
        name,
        json.dumps(drawn(count, seed)),
        MAX_EPOCHS,
    ]
    with rounds.scratch_folder() as scratch:
        env = environments.peer_variables(scratch) | {"PYTHONPATH": f"{environments.ROOT}:{EXAMPLES}"}
        seconds, _ = rounds.timed(command, env=env, cwd=scratch)
        return {"seconds": seconds, **json.loads((scratch / "outcome.json").read_text())}


def warm_chunks(_: int) -> Result:
    """One definition on a server with Redis, an epoch to a chunk. The first chunk, which is cold, is left out."""
    with (
        rounds.scratch_folder() as scratch,
        servers.Redis() as redis,
        commands.up(scratch, 1, broker_url=redis.url, device="cpu", allow_code=1, token_scopes="code") as server,
    ):
        command = tune_arguments(scratch, drawn(1, 0), {"max_epochs": 41, "epochs_per_chunk": 1})
        job = json.loads(rounds.timed(command, env=environments.keirin_variables(scratch) | server.env, cwd=scratch)[1])
        ends = [e["data"]["ended"] for e in server.client.events(job, follow=False) if e["event"] == "chunk.done"]
        _, *warm = column(server.client.definition(job, job["winner"]["name"])["curve"], "seconds")
    whole, own, state = ends[-1] - ends[0], sum(column(warm, "training")), sum(column(warm, "checkpoint"))
    parts = {"the user's code": own, "writing its state": state, "all else": whole - own - state}
    return {name: 1000 * seconds / len(warm) for name, seconds in parts.items()}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = rounds.parser_of(__doc__, [*POLICIES, *PEERS, "chunks"])
    parser.add_argument("--definitions", type=rounds.count, default=27, help="how many race")
    rounds.add_peers_option(parser)
    options = parser.parse_args(arguments)
    count = options.definitions
    contenders = {name: partial(run_keirin, policy, count) for name, policy in POLICIES.items() if name in options.only}
    for name in (name for name in PEERS if name in options.only):
        if name == "ray" and not environments.can_run_apart():
            print(environments.left_out(name), end="\n\n")
        else:
            contenders[name] = partial(run_peer, name, environments.python_of(name, options.peers), count)
    environments.compile_sources()

    results = rounds.take_turns("own code", contenders, options.rounds)
    for run in (run for runs in results.values() for run in runs):
        run["ms"] = 1000 * run["seconds"] / run["epochs"]
    rows = [
        {
            "contender": name,
            "seconds": spread(column(runs, "seconds"), ".1f"),
            "over Ray's": rounds.ratio(runs, results.get("ray")),
            "epochs": spread(column(runs, "epochs"), ".0f"),
            "ms an epoch": spread(column(runs, "ms"), ".0f"),
            "over Optuna's": rounds.ratio(runs, results.get("optuna"), "ms"),
            "best accuracy": spread(column(runs, "score"), ".4f"),
            "stolen": rounds.stolen(runs),
        }
        for name, runs in results.items()
    ]
    rounds.print_table(f"Your own code: {count} definitions, to {MAX_EPOCHS} epochs", rows)
    if "chunks" in options.only:
        (runs,) = rounds.take_turns("own code", {"chunks": warm_chunks}, options.rounds).values()
        row = {f"{name}, ms": spread(column(runs, name), ".1f") for name in runs[0] if name != "stolen"}
        rounds.print_table("A warm chunk of your own code", [row])


if __name__ == "__main__":
    main()
