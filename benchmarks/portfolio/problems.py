"""What the trials are run on: the tables for tuning, small samples of the long ones, and made-up tables."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.portfolio.made_up import MADE_UP
from benchmarks.quality.tables import FOR_TUNING, Table, error_of, write_split
from keirin.data.cells.values import feature_cells
from keirin.data.encoding.transform import encode_parts
from keirin.data.options import DatasetOptions
from keirin.data.prepared import PreparedDataset, prepare
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.metrics.scoring import Values
from keirin.plugins.learner import Inputs

# A sample is a small table whose test error has little noise, since it keeps the test rows of the long one.
_SAMPLES = {"adult": 700, "bank": 1200, "card-default": 400, "churn": 1000, "grid": 600, "phoneme": 300}
_SAMPLES |= {"california": 1000, "bikeshare": 700, "wine": 400, "rents": 900, "letter": 500}
_MOST_ROWS = {
    "poker": 8000,
    "letter": 3000,
    "card-default": 10_000,
    "bank": 16_000,
    "traffic": 16_000,
    "adult": 24_000,
}  # beyond which the trials would take too long
_MOST_TEST_ROWS = 4000
_FOLDS_BELOW = 1400  # rows. A longer table gets one fold, which costs a fifth


class Source(NamedTuple):
    name: str
    table: Table
    n_rows: int | None


@dataclass(frozen=True)
class Problem:
    """The first split of the quality benchmark. All of its training file trains or validates."""

    dataset: PreparedDataset
    test_inputs: list[Inputs]  # for each fold
    truth: np.ndarray

    def test_error(self, predicted: Values) -> float:
        profile = self.dataset.profile
        return error_of(profile.task, self.truth, pd.DataFrame(predicted, columns=list(profile.classes) or None))


def sources() -> Iterator[Source]:
    for table in (*FOR_TUNING, *MADE_UP):
        yield Source(table.name, table, _MOST_ROWS.get(table.name))
        if n_rows := _SAMPLES.get(table.name):
            yield Source(f"{table.name}-{n_rows}", table, n_rows)


def problem_of(source: Source, folder: Path) -> Problem:
    with tempfile.TemporaryDirectory() as scratch:
        if make := MADE_UP.get(source.table):
            make(np.random.RandomState(0)).to_csv((folder := Path(scratch)) / source.table.file, index=False)
        truth = write_split(source.table, folder, 0, Path(scratch))[:_MOST_TEST_ROWS]
        options = DatasetOptions(label="label", task=source.table.task, no_test=True, folds_below=_FOLDS_BELOW)
        rows = read_table(Path(scratch, "train.csv"))
        rows = rows.take(np.arange(len(rows))[: source.n_rows])
        dataset = prepare(rows, describe(rows, options), options)
        test = read_table(Path(scratch, "test.csv"), like=dataset.profile).take(np.arange(len(truth)))
        cells = feature_cells(test, dataset.profile)
        return Problem(dataset, encode_parts([(fold.encoder, None) for fold in dataset.encoded.folds], cells), truth)
