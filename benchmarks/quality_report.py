"""Scores the predictions that `benchmarks.quality` has stored, with scikit-learn, and prints the comparison."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, root_mean_squared_error

Result = dict[str, Any]

METRICS = {"binary": "AUC", "multiclass": "accuracy", "regression": "RMSE"}


def merit(task: str, truth: np.ndarray, predicted: pd.DataFrame) -> float:
    """Higher is better."""
    if task == "regression":
        return -root_mean_squared_error(truth, predicted.iloc[:, 0])
    if task == "binary":
        return roc_auc_score(truth == predicted.columns[0], predicted.iloc[:, 0])
    return float(np.mean(predicted.columns.to_numpy()[predicted.to_numpy().argmax(axis=1)] == truth))


def merit_of(result: Result, contender: str) -> float:
    return merit(result["task"], np.array(result["truth"]), pd.DataFrame(result[contender]["predicted"]))


def paired_error(result: Result, one: str, other: str) -> float:
    """The standard error of the difference, over 200 bootstrap samples of the test rows."""
    truth, frames = np.array(result["truth"]), [pd.DataFrame(result[name]["predicted"]) for name in (one, other)]
    samples = np.random.default_rng(0).integers(len(truth), size=(200, len(truth)))
    merits = [[merit(result["task"], truth[rows], frame.iloc[rows]) for frame in frames] for rows in samples]
    return float(np.diff(merits).std(ddof=1))


def shown(value: float) -> str:
    return f"{abs(value):,.0f}" if abs(value) >= 1000 else f"{abs(value):.{2 if abs(value) > 1 else 4}f}"


def print_report(folder: Path) -> None:
    tables: dict[str, list[Result]] = defaultdict(list)
    for path in sorted(folder.glob("*.json")):
        if "keirin" in (result := json.loads(path.read_text())):
            tables[path.name.partition(".")[0]].append(result)
    _beside_lightgbm({name: results for name, results in tables.items() if all("lightgbm" in r for r in results)})
    _beside_autogluon({name: results[0] for name, results in tables.items() if "autogluon" in results[0]})


def _beside_lightgbm(tables: dict[str, list[Result]]) -> None:
    print("| table | metric | splits | Keirin | its best net | LightGBM | Keirin's longest run, s |")
    print("| --- " * 7 + "|")
    n_ahead = np.zeros(2, int)
    for name, results in tables.items():
        means = [np.mean([merit_of(r, who) for r in results]) for who in ("keirin", "net", "lightgbm")]
        n_ahead += np.array(means[:2]) > means[2]
        longest = max(r["keirin"]["seconds"] for r in results)
        cells = [name, METRICS[results[0]["task"]], len(results), *map(shown, means), f"{longest:.0f}"]
        print("|", " | ".join(map(str, cells)), "|")
    print(f"\nAhead of LightGBM on {n_ahead[0]} of {len(tables)}; the best net alone on {n_ahead[1]}.\n")


def _beside_autogluon(tables: dict[str, Result]) -> None:
    print("| table | Keirin | AutoGluon | lead | paired standard error | Keirin, s | AutoGluon, s |")
    print("| --- " * 7 + "|")
    n_ahead, too_far = 0, []
    for name, result in tables.items():
        ours, theirs = merit_of(result, "keirin"), merit_of(result, "autogluon")
        error = paired_error(result, "keirin", "autogluon")
        n_ahead += ours > theirs
        if theirs - ours > max(0.03 * abs(theirs) if result["task"] == "regression" else 0.005, 2 * error):
            too_far.append(name)
        seconds = (f"{result[who]['seconds']:.0f}" for who in ("keirin", "autogluon"))
        lead = ("+" if ours >= theirs else "-") + shown(ours - theirs)
        print("|", " | ".join([name, shown(ours), shown(theirs), lead, shown(error), *seconds]), "|")
    print(f"\nAhead of AutoGluon on {n_ahead} of {len(tables)}. Behind beyond the allowance: {too_far or 'none'}.")
