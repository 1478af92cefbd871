"""Whether intervals, thresholds and directions hold on unseen rows, and what reasons cost. See benchmarks/README.md."""

import argparse
import statistics
import tempfile
import timeit
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import keirin
from benchmarks.quality.tables import FOR_TUNING, SET_ASIDE, write_split

TABLES = {table.name: table for table in (*FOR_TUNING, *SET_ASIDE)}


def fitted(name: str, source: Path, split: int = 0, **options: object) -> tuple[keirin.Model, pd.DataFrame, np.ndarray]:
    """A model, the fifth of the rows that it was never given, and their labels."""
    with tempfile.TemporaryDirectory() as folder:
        truth, task = write_split(TABLES[name], source, split, Path(folder)), TABLES[name].task
        unseen = pd.read_csv(Path(folder, "test.csv"), dtype=str, keep_default_na=False)
        return keirin.fit(Path(folder, "train.csv"), task=task, **options), unseen, truth


def intervals(source: Path) -> Iterator[str]:
    covered = []
    for name in (name for name, table in TABLES.items() if table.task == "regression"):
        model, unseen, truth = fitted(name, source)
        lower, upper = model.predict_interval(unseen, 0.8).T
        covered.append(np.mean((lower <= truth) & (truth <= upper)))
        yield f"{name}: 80% intervals cover {covered[-1]:.1%} of {len(truth):,} rows"
    yield f"mean: {np.mean(covered):.1%}"


def threshold(source: Path) -> Iterator[str]:
    for split in range(3):
        model, unseen, truth = fitted("churn", source, split, threshold="recall=0.8")
        yield f"churn, split {split}: recall {model.evaluate(unseen.assign(label=truth))['recall']:.3f}"


def direction(source: Path) -> Iterator[str]:
    model, unseen, _ = fitted("ames", source, increasing=["GrLivArea"])
    areas = np.arange(300, 6000, 50)
    swept = unseen.loc[unseen.index.repeat(len(areas))].assign(GrLivArea=np.tile(areas, len(unseen)))
    steps = np.diff(model.predict(swept).reshape(len(unseen), -1))
    yield f"ames: of {steps.size:,} steps, the price rises in {(steps > 0).sum():,} and falls in {(steps < 0).sum()}"


def reasons(source: Path) -> Iterator[str]:
    for name in ("churn", "california"):
        model, unseen, _ = fitted(name, source, ensemble=True)
        calls = (partial(call, unseen[:1000]) for call in (model.predict, model.explain))
        plain, explained = (statistics.median(timeit.repeat(call, number=1, repeat=3)) for call in calls)
        families = ", ".join(member["family"] for member in model.manifest["members"])
        yield f"{name} ({families}): reasons take {explained / plain:.0f} times the {plain:.3f} s of predicting"


def main() -> None:
    parts = {part.__name__: part for part in (intervals, threshold, direction, reasons)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="the folder that holds the tables")
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.only or parts:
        for line in parts[name](options.tables):
            print(line, flush=True)


if __name__ == "__main__":
    main()
