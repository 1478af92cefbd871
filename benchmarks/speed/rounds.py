"""Times whole processes, lets contenders take turns, and prints what came of it."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.speed.environments import ROOT
from benchmarks.steal import Steal

Result = dict[str, Any]
Contender = Callable[[int], Result]  # is given the round's number, from 0


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not at least 1")
    return int(text)


def parser_of(description: str, contenders: Iterable[str] = (), *, n_rounds: int = 3) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--rounds", type=count, default=n_rounds, help="how often each is run")
    if names := list(contenders):
        parser.add_argument("--only", nargs="+", choices=names, default=names, help="what to run")
    return parser


def add_peers_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--peers", type=Path, default=ROOT / ".peers", help="the folder of the peers' environments")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def timed(command: Sequence[object], *, env: Mapping[str, str], cwd: Path) -> tuple[float, str]:
    """The seconds from a process's start to its exit, and its output. Pipes would wait for its children too."""
    words = list(map(str, command))
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+", errors="replace") as log:
        started = time.perf_counter()
        code = subprocess.call(words, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=out, stderr=log)
        seconds = time.perf_counter() - started
        out.seek(0)
        log.seek(0)
        if code:
            raise SystemExit(f"{' '.join(words)} exited with {code}:\n{log.read()[-4000:]}")
        return seconds, out.read()


def take_turns(title: str, contenders: Mapping[str, Contender], n_rounds: int) -> dict[str, list[Result]]:
    """Run each once a round, in an order that every round reverses. Each result goes to stderr as it comes."""
    results: dict[str, list[Result]] = {name: [] for name in contenders}
    for number in range(n_rounds):
        for name in reversed(list(contenders)) if number % 2 else contenders:
            steal = Steal()
            results[name].append(result := contenders[name](number) | {"stolen": steal.share()})
            short = {key: round(value, 5) if isinstance(value, float) else value for key, value in result.items()}
            print(f"{title}, round {number + 1}, {name}: {json.dumps(short)}", file=sys.stderr, flush=True)
    return results


def column(results: Sequence[Result], key: str) -> list[Any]:
    return [result[key] for result in results]


def spread(values: Sequence[float], form: str) -> str:
    """The median, and the range if there is one."""
    low, middle, high = (format(value, form) for value in (min(values), median(values), max(values)))
    return middle if low == high else f"{middle} ({low} to {high})"


def ratio(results: Sequence[Result], base: Sequence[Result] | None, key: str = "seconds") -> str:
    """Taken within each round, since a machine's speed drifts."""
    if base is None:
        return ""
    return spread([ours[key] / theirs[key] for ours, theirs in zip(results, base, strict=True)], ".2f")


def stolen(results: Sequence[Result]) -> str:
    return f"{max(column(results, 'stolen')):.0%}"


def print_table(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    if rows:
        lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
        print(f"### {title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), "", sep="\n", flush=True)
