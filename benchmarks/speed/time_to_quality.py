"""The test score that Keirin and AutoGluon reach within a budget, each timed as a whole process."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.quality import TABLES, write_split
from benchmarks.quality_report import METRICS, merit, shown
from benchmarks.speed import environments, rounds
from benchmarks.speed.peers.race import N_WORKERS
from benchmarks.speed.rounds import Result, column, spread

FILES = {Path(name).stem: name for name in TABLES}


def run_keirin(folder: Path, task: str, truth: np.ndarray, budget: int) -> Result:
    flags = ["--ensemble", "--time", budget, "--task", task, "--workers", N_WORKERS, "--json"]
    command = [environments.KEIRIN, "fit", "train.csv", "--test", "test.csv", *flags]
    seconds, printed = rounds.timed(command, env=environments.keirin_variables(folder / "home"), cwd=folder)
    return {"seconds": seconds, "test": json.loads(printed)["winner"]["test"][METRICS[task].lower()]}


def run_autogluon(python: Path, folder: Path, task: str, truth: np.ndarray, budget: int) -> Result:
    script = environments.ROOT / "benchmarks" / "quality_peers.py"
    command = [*environments.APART, python, "-P", script, "autogluon", folder, task, budget]
    seconds, _ = rounds.timed(command, env=environments.peer_variables(folder), cwd=folder)
    return {"seconds": seconds, "test": abs(float(merit(task, truth, pd.read_csv(folder / "autogluon.csv"))))}


def scores(runs: Sequence[Result]) -> str:
    values = column(runs, "test")
    return shown(median(values)) + (f" ({shown(min(values))} to {shown(max(values))})" if len(set(values)) > 1 else "")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = rounds.parser_of(__doc__, ["keirin", "autogluon"])
    parser.add_argument("--tables", type=Path, required=True, help="the folder of the tables")
    parser.add_argument("--names", nargs="+", choices=FILES, default=["adult", "letter", "california"], help="tables")
    parser.add_argument("--budgets", nargs="+", type=rounds.count, default=[15, 60, 240], help="in seconds")
    rounds.add_peers_option(parser)
    options = parser.parse_args(arguments)

    runners = {"keirin": run_keirin} if "keirin" in options.only else {}
    if "autogluon" in options.only and environments.can_run_apart():
        runners["autogluon"] = partial(run_autogluon, environments.python_of("autogluon", options.peers))
    elif "autogluon" in options.only:
        print(environments.left_out("autogluon"), end="\n\n")
    environments.compile_sources()

    def run(contender: str, file: str, budget: int, _: int) -> Result:
        with rounds.scratch_folder() as folder:
            truth = write_split(options.tables / file, 0, folder)
            return runners[contender](folder, TABLES[file][1], truth, budget)

    rows = []
    for name, budget in ((name, budget) for name in options.names for budget in options.budgets):
        contenders = {contender: partial(run, contender, FILES[name], budget) for contender in runners}
        results = rounds.take_turns(f"{name} in {budget} s", contenders, options.rounds)
        if results:
            row = {"table": name, "metric": METRICS[TABLES[FILES[name]][1]], "budget, s": budget}
            row |= {contender: scores(runs) for contender, runs in results.items()}
            row |= {f"{contender}, s": spread(column(runs, "seconds"), ".1f") for contender, runs in results.items()}
            rows.append(row | {"stolen": rounds.stolen([run for runs in results.values() for run in runs])})
    rounds.print_table("Time to quality", rows)


if __name__ == "__main__":
    main()
