"""Keirin's ensemble and its best net beside LightGBM and AutoGluon, on the same splits. See docs/benchmarks.md."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.quality_report import print_report
from keirin.data.reading import read_table
from tests.support.commands import keirin, up

# Each file's label (None: the last column), task, and the columns that give the label away.
TABLES: dict[str, tuple[str | None, str, list[str]]] = {
    "adult.csv": ("income", "binary", []),
    "bank.csv": ("y", "binary", []),
    "bikeshare.csv": ("count", "regression", ["casual", "registered"]),
    "california.csv": ("median_house_value", "regression", []),
    "churn.csv": ("Churn", "binary", []),
    "diabetes130-valid.libsvm": (None, "binary", []),
    "german-credit.csv": (None, "binary", []),
    "letter.csv": ("lettr", "multiclass", []),
    "mammography.csv": (None, "binary", []),
    "phoneme.csv": (None, "binary", []),
    "titanic.csv": ("Survived", "binary", []),
}
SECONDS = 60
SECONDS_IN_HAND = 5  # kept back from Keirin's budget, so that it never passes the limit


def write_split(path: Path, split: int, folder: Path) -> np.ndarray:
    """Write train.csv and test.csv, the same for every contender, and return the test labels."""
    label, task, leaks = TABLES[path.name]
    table = read_table(path)
    rows = pd.DataFrame({name: table.text(name) for name in table.names if name not in leaks})
    for name, kind in table.format.get("kinds", {}).items():
        if kind == "categorical" and name != table.names[-1]:  # ids, which a CSV's reader would take for quantities
            rows[name] = "id " + rows[name]
    truth = rows.pop(label or table.names[-1])
    rows["label"] = truth if task == "regression" else "class " + truth
    strata = None if task == "regression" else truth
    train, test = train_test_split(rows, test_size=0.2, random_state=split, stratify=strata)
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
    return test["label"].to_numpy(float if task == "regression" else str)


def run_keirin(server: Any, folder: Path, task: str) -> dict[str, Any]:
    client, started = server.client, time.monotonic()
    (folder / "spec.yaml").write_text("{keep: 16, search: {count: 0}}")  # 16, to pack the best net afterwards
    flags = ["--ensemble", "--time", SECONDS - SECONDS_IN_HAND, "--task", task, "--spec", "spec.yaml", "--json"]
    job = json.loads(keirin("fit", "train.csv", "--test", "test.csv", *flags, env=server.env, cwd=folder).stdout)
    seconds = time.monotonic() - started
    nets = [d for d in client.definitions(job) if d["family"] != "trees" and d["kept"]]
    best_net = (min if task == "regression" else max)(nets, key=lambda d: d["score"])
    print(job["winner"]["members"], [(d["name"], d["epoch"]) for d in client.definitions(job)], file=sys.stderr)

    def predicted(model: dict[str, Any]) -> dict[str, list[float]]:
        answers = client.predict(model, folder / "test.csv")
        return pd.DataFrame([a["probabilities"] or {"value": a["prediction"]} for a in answers]).to_dict("list")

    net = client.pack(job, best_net["name"])
    return {"keirin": {"predicted": predicted(job), "seconds": seconds}, "net": {"predicted": predicted(net)}}


def run_peer(peer: str, python: str, folder: Path, task: str) -> dict[str, Any]:
    # In a network namespace of its own, since AutoGluon and what it starts may call other hosts.
    apart = ["unshare", "--net", "--map-root-user"] if peer == "autogluon" else []
    command = [*apart, python, "-P", Path(__file__).with_name("quality_peers.py"), peer, folder, task, str(SECONDS)]
    started = time.monotonic()
    subprocess.run(command, check=True, env=os.environ | {"PYTHONWARNINGS": "ignore"})
    seconds = time.monotonic() - started
    return {peer: {"predicted": pd.read_csv(folder / f"{peer}.csv").to_dict("list"), "seconds": seconds}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="the folder of the tables")
    parser.add_argument("results", type=Path, help="a folder for the predictions; what is there is not run again")
    parser.add_argument("--autogluon", metavar="PYTHON", help="the interpreter of an environment that has it")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=list(TABLES), metavar="FILE")
    parser.add_argument("--contenders", nargs="*", default=["keirin", "lightgbm", "autogluon"])
    options = parser.parse_args()
    options.results.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home, up(home, workers=2) as server:
        for split, name in ((split, name) for split in range(options.splits) for name in options.only):
            task, stored = TABLES[name][1], options.results / f"{Path(name).stem}.{split}.json"
            for contender in options.contenders:
                result = json.loads(stored.read_text()) if stored.exists() else {}
                if contender in result or (contender == "autogluon" and (split or not options.autogluon)):
                    continue
                print(f"{name}, split {split}: {contender}", file=sys.stderr)
                with tempfile.TemporaryDirectory() as scratch:
                    truth = write_split(options.tables / name, split, Path(scratch))
                    if contender == "keirin":
                        result |= run_keirin(server, Path(scratch), task)
                    else:
                        python = options.autogluon if contender == "autogluon" else sys.executable
                        result |= run_peer(contender, python, Path(scratch), task)
                stored.write_text(json.dumps(result | {"task": task, "truth": truth.tolist()}))
    print_report(options.results)


if __name__ == "__main__":
    main()
