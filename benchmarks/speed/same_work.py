"""The same race by Keirin, a plain script, Optuna and Ray Tune, each timed as a whole process."""

import csv
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.folders import FASHION
from benchmarks.speed import environments, rounds
from benchmarks.speed.peers.race import N_WORKERS, RACES, Race
from benchmarks.speed.race_data import Written, write_adult, write_fashion_mnist
from benchmarks.speed.rounds import Result, column, spread
from benchmarks.speed.specs import spec_of

# Each peer's environment, its module in peers/, and what that takes after the race.
PEERS = {
    "floor": ("optuna", "floor"),
    "optuna-expert": ("optuna", "with_optuna", "expert"),
    "optuna-tutorial": ("optuna", "with_optuna", "tutorial"),
    "ray-expert": ("ray", "with_ray", "expert"),
    "ray-tutorial": ("ray", "with_ray", "tutorial"),
}


def fit_arguments(race: Race, written: Written, scratch: Path) -> list[object]:
    (scratch / "spec.json").write_text(json.dumps(spec_of(race)))
    return ["fit", *written.arguments, "--spec", scratch / "spec.json", "--workers", N_WORKERS, "--json"]


def run_keirin(race: Race, written: Written, scratch: Path) -> Result:
    command = [environments.KEIRIN, *fit_arguments(race, written, scratch)]
    seconds, printed = rounds.timed(command, env=environments.keirin_variables(scratch), cwd=scratch)
    job, report = json.loads(printed), csv.DictReader((scratch / "model" / "report.csv").read_text().splitlines())
    epochs = [(row["name"], int(row["epoch"])) for row in report]
    winner = job["winner"]
    return {"seconds": seconds, "winner": winner["name"], "test": winner["test"][job["metric"]], "epochs": epochs}


def run_peer(name: str, python: Path, race: Race, written: Written, scratch: Path) -> Result:
    environment, module, *form = PEERS[name]
    apart = environments.APART if environment == "ray" else []
    command = [*apart, python, "-m", f"benchmarks.speed.peers.{module}", race.to_json(), *form]
    seconds, _ = rounds.timed(command, env=environments.peer_variables(scratch), cwd=scratch)
    return {"seconds": seconds, **json.loads((scratch / "outcome.json").read_text())}


def work_done(race: Race, written: Written, epochs: Sequence[tuple[str, int]]) -> Result:
    """A step costs about three forward passes, and a multiplication comes with an addition."""
    per_row = sum(n * race.multiplications(race.nets[name], written.d_in, written.n_classes) for name, n in epochs)
    return {"epochs": sum(n for _, n in epochs), "gflop": 6 * per_row * written.n_train / 1e9}


def rows_of(results: dict[str, list[Result]], metric: str) -> list[dict[str, object]]:
    return [
        {
            "contender": name,
            "seconds": spread(column(runs, "seconds"), ".1f"),
            "over Keirin's": rounds.ratio(runs, results.get("keirin")),
            "epochs": spread(column(runs, "epochs"), ".0f"),
            "ms an epoch": f"{median(1000 * run['seconds'] / run['epochs'] for run in runs):.0f}",
            "GFLOP": spread(column(runs, "gflop"), ".0f"),
            f"test {metric}": spread(column(runs, "test"), ".4f"),
            "stolen": rounds.stolen(runs),
        }
        for name, runs in results.items()
    ]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = rounds.parser_of(__doc__, ["keirin", *PEERS])
    parser.add_argument("--races", nargs="+", choices=RACES, default=list(RACES), help="which to run")
    parser.add_argument("--images", type=rounds.count, default=10_000, help="to train on, of 60,000")
    parser.add_argument("--max-epochs", type=rounds.count, help="in place of 27 for the table and 9 for the images")
    parser.add_argument("--seed", type=int, default=0, help="of the first round. Each further one takes the next")
    rounds.add_peers_option(parser)
    options = parser.parse_args(arguments)

    runners = {}
    for name in options.only:
        if name == "keirin":
            runners[name] = run_keirin
        elif PEERS[name][0] == "ray" and not environments.can_run_apart():
            print(environments.left_out(name), end="\n\n")
        else:
            runners[name] = partial(run_peer, name, environments.python_of(PEERS[name][0], options.peers))
    environments.compile_sources()

    def run(name: str, race: Race, written: Written, number: int) -> Result:
        with rounds.scratch_folder() as scratch:
            result = runners[name](replace(race, seed=options.seed + number), written, scratch)
        return result | work_done(race, written, result["epochs"])

    for title in options.races:
        is_table = RACES[title].kind == "table"
        if not is_table and not FASHION.exists():
            print(f"{title} is left out: install Debian's package dataset-fashion-mnist.\n")
            continue
        with rounds.scratch_folder() as folder:
            written = write_adult(folder) if is_table else write_fashion_mnist(folder, options.images)
            race = replace(RACES[title], data=str(folder), max_epochs=options.max_epochs or RACES[title].max_epochs)
            contenders = {name: partial(run, name, race, written) for name in runners}
            results = rounds.take_turns(title, contenders, options.rounds)
        heading = f"{title}: {len(race.nets)} nets, {written.n_train:,} training rows, to {race.max_epochs} epochs"
        rounds.print_table(heading, rows_of(results, "AUC" if is_table else "accuracy"))


if __name__ == "__main__":
    main()
