"""Runs each contender on each split that has no result yet, and prints the comparison."""

import argparse
import itertools
import os
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.quality import peers, results
from benchmarks.quality.contenders import run_keirin, run_peer
from benchmarks.quality.report import print_report
from benchmarks.quality.tables import FOR_TUNING, SET_ASIDE, Table, error_of, write_split
from benchmarks.speed import environments

OURS = {"keirin": [], "keirin-ensemble-60s": ["--ensemble", "--time", "60s"]}


def machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {names[0]}"


def run(contender: str, table: Table, split: int, options: argparse.Namespace) -> None:
    print(f"{table.name}, split {split}: {contender}", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        truth = write_split(table, options.tables, split, Path(scratch))
        if contender in OURS:
            predicted, seconds = run_keirin(OURS[contender], Path(scratch), table.task)
        else:
            python = environments.python_of("autogluon", options.peers)
            predicted, seconds = run_peer(contender, Path(scratch), table.task, python)
    error = error_of(table.task, truth, predicted)
    results.append(options.results, contender, table.name, split, f"{error:.6g}", f"{seconds:.1f}", machine())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="the folder of the tables")
    parser.add_argument("--set-aside", action="store_true", help="use the tables that nothing is tuned on")
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--run", nargs="*", choices=[*OURS, *peers.PEERS], default=[*OURS, *peers.PEERS])
    parser.add_argument("--results", type=Path, default=results.FOLDER, help="remove a file there to run it again")
    parser.add_argument("--peers", type=Path, default=Path(".peers"), help="where to install the peers")
    options = parser.parse_args()
    tables = [t for t in (SET_ASIDE if options.set_aside else FOR_TUNING) if t.name in (options.only or [t.name])]
    environments.compile_sources()
    for contender, split, table in itertools.product(options.run, range(options.splits), tables):
        if contender in peers.PEERS and not environments.can_run_apart():
            sys.exit(environments.left_out(contender))
        if (table.name, split) not in results.read(options.results, contender).index:
            run(contender, table, split, options)
    print_report(tables, *({name: results.read(options.results, name) for name in of} for of in (OURS, peers.PEERS)))


if __name__ == "__main__":
    main()
