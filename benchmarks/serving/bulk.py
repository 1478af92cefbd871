"""A million rows from a CSV file, beside merely reading it and LightGBM's predicting of encoded rows."""

import subprocess
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit

import numpy as np
import pandas as pd
import pyarrow.csv

import keirin
from benchmarks.prediction import write_rows
from benchmarks.serving.models import raw_rows, trees_and_matrix, variables
from benchmarks.speed.environments import KEIRIN
from keirin.runtime.cores import n_cores

N_ROWS = 1_000_000


def measure(folder: Path, models: Sequence[str], n_rounds: int) -> None:
    warnings.simplefilter("ignore", keirin.errors.InputWarning)
    path = write_rows(folder / "rows.csv", N_ROWS)
    print("| model | work | seconds | over the quicker reader and LightGBM |\n" + "| --- " * 4 + "|")
    for model in models:
        booster, matrix = trees_and_matrix(folder / model, raw_rows())
        matrix = np.resize(matrix, (N_ROWS, matrix.shape[1]))  # in the file's order
        command = [KEIRIN, "predict", folder / model, path, "--out", folder / "predictions.csv"]
        works = {
            "`pyarrow.csv.read_csv`": partial(pyarrow.csv.read_csv, path),
            "`pandas.read_csv`": partial(pd.read_csv, path),
            "`Booster.predict`": partial(booster.predict, matrix, num_threads=n_cores()),
            "`Model.predict`": partial(keirin.load(folder / model).predict, path),
            "`keirin predict`": partial(subprocess.run, command, check=True, env=variables(folder)),
        }
        rounds = [[timeit(work, number=1) for work in works.values()] for _ in range(n_rounds)]
        seconds = list(map(median, zip(*rounds, strict=True)))
        for name, taken in zip(works, seconds, strict=True):
            print(f"| {model} | {name} | {taken:.2f} | {taken / (min(seconds[:2]) + seconds[2]):.2f} |", flush=True)
    print()
