"""The test error that Keirin and AutoGluon reach within a budget, each timed as a whole process."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

import pandas as pd

from benchmarks.quality.contenders import run_keirin, run_peer
from benchmarks.quality.report import ERRORS, shown
from benchmarks.quality.tables import FOR_TUNING, error_of, write_split
from benchmarks.speed import environments, rounds
from benchmarks.speed.peers.race import N_WORKERS
from benchmarks.speed.rounds import Result, column, spread

TABLES = {table.name: table for table in FOR_TUNING}


def keirin(folder: Path, task: str, budget: int) -> tuple[pd.DataFrame, float]:
    return run_keirin(["--ensemble", "--time", str(budget), "--workers", str(N_WORKERS)], folder, task)


def autogluon(python: Path, folder: Path, task: str, budget: int) -> tuple[pd.DataFrame, float]:
    return run_peer("autogluon-60s", folder, task, python, str(budget))


def scores(runs: Sequence[Result]) -> str:
    values = column(runs, "test")
    return shown(median(values)) + (f" ({shown(min(values))} to {shown(max(values))})" if len(set(values)) > 1 else "")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = rounds.parser_of(__doc__, ["keirin", "autogluon"])
    parser.add_argument("--tables", type=Path, required=True, help="the folder of the tables")
    parser.add_argument("--names", nargs="+", choices=TABLES, default=["adult", "letter", "california"], help="tables")
    parser.add_argument("--budgets", nargs="+", type=rounds.count, default=[15, 60, 240], help="in seconds")
    rounds.add_peers_option(parser)
    options = parser.parse_args(arguments)

    runners = {"keirin": keirin} if "keirin" in options.only else {}
    if "autogluon" in options.only and environments.can_run_apart():
        runners["autogluon"] = partial(autogluon, environments.python_of("autogluon", options.peers))
    elif "autogluon" in options.only:
        print(environments.left_out("autogluon"), end="\n\n")
    environments.compile_sources()

    def run(contender: str, name: str, budget: int, _: int) -> Result:
        with rounds.scratch_folder() as folder:
            truth, task = write_split(TABLES[name], options.tables, 0, folder), TABLES[name].task
            predicted, seconds = runners[contender](folder, task, budget)
        return {"seconds": seconds, "test": error_of(task, truth, predicted)}

    rows = []
    for name, budget in ((name, budget) for name in options.names for budget in options.budgets):
        contenders = {contender: partial(run, contender, name, budget) for contender in runners}
        results = rounds.take_turns(f"{name} in {budget} s", contenders, options.rounds)
        if results:
            row = {"table": name, "error": ERRORS[TABLES[name].task], "budget, s": budget}
            row |= {contender: scores(runs) for contender, runs in results.items()}
            row |= {f"{contender}, s": spread(column(runs, "seconds"), ".1f") for contender, runs in results.items()}
            rows.append(row | {"stolen": rounds.stolen([run for runs in results.values() for run in runs])})
    rounds.print_table("Time to quality", rows)


if __name__ == "__main__":
    main()
