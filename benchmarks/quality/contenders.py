"""Runs Keirin or a peer, in a process of its own, on the split in a folder."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import keirin
from benchmarks.quality import peers
from benchmarks.speed import environments


def run_keirin(flags: Sequence[str], folder: Path, task: str) -> tuple[pd.DataFrame, float]:
    """The predictions, and the seconds from the start of the process until it had a model."""
    command = [environments.KEIRIN, "fit", "train.csv", "--task", task, "--out", "model", *flags]
    started = time.time()
    subprocess.run(command, check=True, cwd=folder, env=environments.keirin_variables(folder), stdout=sys.stderr)
    seconds, model = time.time() - started, keirin.load(folder / "model")
    if task == "regression":
        return pd.DataFrame(model.predict(folder / "test.csv")), seconds
    return pd.DataFrame(model.predict_proba(folder / "test.csv"), columns=model.classes_), seconds


def run_peer(peer: str, folder: Path, task: str, python: Path, *limit: str) -> tuple[pd.DataFrame, float]:
    command = [*environments.APART, python, "-P", "-W", "ignore", peers.__file__, peer, folder, task, *limit]
    started = time.time()
    subprocess.run(command, check=True, cwd=folder, env=environments.peer_variables(folder))
    return pd.read_csv(folder / "predicted.csv"), float((folder / "trained").read_text()) - started
