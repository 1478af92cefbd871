"""Prints each table's error, and how Keirin's compares with each peer's."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from benchmarks.quality.tables import Table

ERRORS = {"binary": "1 - AUC", "multiclass": "log loss", "regression": "RMSE"}


def print_report(tables: Sequence[Table], ours: dict[str, pd.DataFrame], peers: dict[str, pd.DataFrame]) -> None:
    """Each frame has the error and the seconds of one contender, by table and split."""
    everyone = {name: runs["error"].groupby("table").mean() for name, runs in (ours | peers).items() if len(runs)}
    _print_table(
        ["table", "error", *everyone],
        ([t.name, ERRORS[t.task], *(shown(errors.get(t.name)) for errors in everyone.values())] for t in tables),
    )
    pairs = ((one, other, ratios(tables, ours[one], peers[other])) for one in ours for other in peers)
    _print_table(
        ["contender", "against", "wins", "error, median", "error, geometric mean", "seconds, median"],
        ([one, other, *_summary(found)] for one, other, found in pairs if len(found)),
    )


def ratios(tables: Sequence[Table], one: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """For each table, one's mean error and seconds over the other's, on the splits that both have run."""
    shared = one.index.intersection(other.index)
    shared = shared[shared.isin([table.name for table in tables], level="table")]
    means = [runs.loc[shared, ["error", "seconds"]].astype(float).groupby("table").mean() for runs in (one, other)]
    return means[0] / means[1]


def _summary(found: pd.DataFrame) -> list[str]:
    error = found["error"]
    figures = error.median(), np.exp(np.log(error).mean()), found["seconds"].median()
    return [f"{(error < 1).sum()} of {len(error)}", *(f"{figure:.3f}" for figure in figures)]


def shown(error: float | None) -> str:
    return "" if error is None else f"{error:,.0f}" if error >= 1000 else f"{error:#.4g}"


def _print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")
    print()
