"""Runs each candidate on each problem that has no record of it yet."""

import argparse
import pickle
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

from benchmarks.portfolio.candidates import CANDIDATES
from benchmarks.portfolio.problems import Source, problem_of, sources
from benchmarks.portfolio.trials import run_trial
from keirin.portfolios.recipes import TableSize

T = TypeVar("T")

RECORDS = Path(".trials")  # a folder for each problem. Remove a file to have it made again


def record(tables: Path, records: Path, pair: tuple[str, Source]) -> None:
    name, source = pair
    if (path := records / source.name / f"{name}.pickle").exists():
        return
    problem = _kept(path.with_name("problem.pickle"), partial(problem_of, source, tables))
    recipe, size = CANDIDATES[name], TableSize.of(problem.dataset.profile, problem.dataset.parts)
    if recipe.suits(size):
        trial = _kept(path, partial(run_trial, recipe.definition(name, size), problem))
        print(f"{name} on {source.name}: {problem.test_error(trial.test):.4g} in {trial.seconds:.1f} s", flush=True)


def _kept(path: Path, make: Callable[[], T]) -> T:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(pickle.dumps(make()))
        path.with_suffix(".part").rename(path)
    return pickle.loads(path.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="the folder of the tables")
    parser.add_argument("--records", type=Path, default=RECORDS)
    parser.add_argument("--only", nargs="+", choices=CANDIDATES, default=list(CANDIDATES), metavar="CANDIDATE")
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.processes, get_context("spawn")) as pool:
        list(pool.map(partial(record, options.tables, options.records), product(options.only, sources())))


if __name__ == "__main__":
    main()
