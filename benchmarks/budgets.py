"""How closely `keirin fit --time` keeps to its budget, from the command's start to its end."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.steal import Steal

CASES = {
    "adult": ["tables/adult.csv", "--label", "income"],
    "letter": ["tables/letter.csv", "--label", "lettr"],
    "cifar": ["images/cifar10-10k.zip"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds tables/ and images/")
    parser.add_argument("--case", choices=CASES, action="append", help="left out: all")
    parser.add_argument("--seconds", type=int, action="append", help="left out: 30, 60 and 300")
    options = parser.parse_args()

    print("| case | budget, s | taken, s | share | stolen | searched | winner | test score |\n" + "| --- " * 8 + "|")
    for budget in options.seconds or (30, 60, 300):
        for name in options.case or CASES:
            file, *flags = CASES[name]
            with tempfile.TemporaryDirectory() as folder:
                command = [sys.executable, "-m", "keirin_cli", "fit", options.data / file, *flags, "--workers", "2"]
                started, steal = time.monotonic(), Steal()
                done = subprocess.run(
                    [*command, "--time", str(budget), "--out", Path(folder, "model"), "--json"],
                    stdout=subprocess.PIPE,
                    check=True,
                )
                seconds, job = time.monotonic() - started, json.loads(done.stdout)
            timing = f"{budget} | {seconds:.1f} | {seconds / budget:.0%} | {steal.share():.0%}"
            score = f"{job['metric']} {job['winner']['test'][job['metric']]:.4f}"
            print(
                f"| {name} | {timing} | {job['searched']['definitions']} | {job['winner']['name']} | {score} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
