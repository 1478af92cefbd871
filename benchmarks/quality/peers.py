"""Trains one peer in the peers' own environment: `python peers.py PEER FOLDER TASK [SECONDS]`.

FOLDER holds train.csv, with the label last, and test.csv. The predictions go to FOLDER/predicted.csv, and the time at
which training ended to FOLDER/trained. SECONDS gives AutoGluon another limit.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

Predict = Callable[[], pd.DataFrame]


def with_categories(train: pd.DataFrame, test: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What a user of a library of trees would do first: split dates into their parts, and mark text as categories."""
    rows = pd.concat([train[test.columns], test]).set_axis([f"x{i}" for i in range(test.shape[1])], axis=1)
    for name in rows.select_dtypes(exclude=["number", "bool"]):
        if pd.to_datetime(rows[name].head(100), format="mixed", errors="coerce").notna().all():
            dates = pd.to_datetime(rows.pop(name), format="mixed", errors="coerce")
            for part in ("year", "month", "day", "weekday", "hour"):
                rows[f"{name} {part}"] = getattr(dates.dt, part)
        else:
            rows[name] = rows[name].fillna("missing").astype(str).astype("category")
    return rows[: len(train)], rows[len(train) :]


def predicting(model: Any, rows: pd.DataFrame, task: str) -> Predict:
    if task == "regression":
        return lambda: pd.DataFrame(model.predict(rows))
    return lambda: pd.DataFrame(model.predict_proba(rows), columns=model.classes_)


def lightgbm(train: pd.DataFrame, test: pd.DataFrame, task: str, folder: Path) -> Predict:
    from lightgbm import LGBMClassifier, LGBMRegressor

    known, unknown = with_categories(train, test)
    model = (LGBMRegressor if task == "regression" else LGBMClassifier)(verbose=-1)
    return predicting(model.fit(known, train["label"]), unknown, task)


def catboost(train: pd.DataFrame, test: pd.DataFrame, task: str, folder: Path) -> Predict:
    from catboost import CatBoostClassifier, CatBoostRegressor

    known, unknown = with_categories(train, test)
    model = (CatBoostRegressor if task == "regression" else CatBoostClassifier)(verbose=0, allow_writing_files=False)
    model.fit(known, train["label"], cat_features=list(known.select_dtypes("category")))
    return predicting(model, unknown, task)


def autogluon(train: pd.DataFrame, test: pd.DataFrame, task: str, folder: Path, **options: Any) -> Predict:
    from autogluon.tabular import TabularPredictor

    metric = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}[task]
    new = partial(TabularPredictor, "label", task, metric, verbosity=0)
    try:
        predictor = new(path=str(folder / "autogluon")).fit(train, **options)
    except (AssertionError, RuntimeError):  # its trial of stacking left no time, so it gets its limit again without one
        predictor = new(path=str(folder / "again")).fit(train, **options, dynamic_stacking=False, num_stack_levels=0)
    print("trained:", ", ".join(predictor.model_names()), file=sys.stderr)
    return lambda: pd.DataFrame(predictor.predict(test) if task == "regression" else predictor.predict_proba(test))


PEERS = {
    "lightgbm": lightgbm,
    "catboost": catboost,
    "autogluon-60s": partial(autogluon, time_limit=60),
    "autogluon-best-60s": partial(autogluon, time_limit=60, presets="best_quality"),
    "autogluon-best-120s": partial(autogluon, time_limit=120, presets="best_quality"),
}

if __name__ == "__main__":
    peer, folder, task = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    parts = (pd.read_csv(folder / f"{part}.csv", na_values=["?", " "]) for part in ("train", "test"))
    limit = {"time_limit": int(sys.argv[4])} if sys.argv[4:] else {}
    predict = PEERS[peer](*parts, task, folder, **limit)
    (folder / "trained").write_text(str(time.time()))
    predict().to_csv(folder / "predicted.csv", index=False)
