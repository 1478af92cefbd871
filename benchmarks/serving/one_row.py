"""`Model.predict` of one dict, in this checkout and in the first release, each in a process of its own."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks.serving.models import FIRST_RELEASE, raw_rows, variables

TIMED = """
import json, statistics, sys, timeit, warnings, keirin
warnings.simplefilter("ignore")
model, rows = keirin.load(sys.argv[1]), json.load(sys.stdin)
chances = [model.predict_proba(row).tolist() for row in rows[:100]]
print(json.dumps([statistics.median(timeit.timeit(lambda: model.predict(row), number=1) for row in rows), chances]))
"""


def measure(folder: Path, models: Sequence[str], n_rounds: int) -> None:
    """The first release opens only its own model, which is thus the one that both predict with."""
    rows = json.dumps(raw_rows(1000))

    def timed(model: str, is_old: bool) -> list:
        env = variables(folder, of_first_release=is_old)
        return json.loads(
            subprocess.check_output([sys.executable, "-c", TIMED, folder / model], input=rows.encode(), env=env)
        )

    cases = [("first", True), *((model, False) for model in ("first", *models))]
    rounds = [[timed(*case) for case in cases] for _ in range(n_rounds)]
    assert rounds[0][0][1] == rounds[0][1][1], "the two releases predict differently"
    seconds = [median(seconds for seconds, _ in of_case) for of_case in zip(*rounds, strict=True)]
    print("| model | Keirin | median µs | over the first line |\n" + "| --- " * 4 + "|")
    for (model, is_old), taken in zip(cases, seconds, strict=True):
        print(f"| {model} | {FIRST_RELEASE if is_old else 'this one'} | {1e6 * taken:.0f} | {taken / seconds[0]:.2f} |")
    print(flush=True)
