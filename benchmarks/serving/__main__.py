import argparse
import os
from pathlib import Path

from benchmarks.serving import bulk, one_row, over_http
from benchmarks.serving.models import prepare
from benchmarks.speed.environments import compile_sources
from benchmarks.steal import Steal

PARTS = {"http": over_http.measure, "python": one_row.measure, "bulk": bulk.measure}

parser = argparse.ArgumentParser(prog="python -m benchmarks.serving")
parser.add_argument("folder", type=Path, help="keeps the models and the peers' environments for the next run")
parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS))
parser.add_argument("--models", nargs="+", choices=["trees", "winner"], default=["trees", "winner"])
parser.add_argument("--rounds", type=int, default=3, help="in each of which every contender takes a turn")
options = parser.parse_args()
folder = options.folder.resolve()
os.environ["KEIRIN_HOME"] = str(folder / "home")
compile_sources()
prepare(folder)
steal = Steal()
for part in options.parts:
    PARTS[part](folder, options.models, options.rounds)
print(f"Stolen by the host: {steal.share():.1%} of the time.")
