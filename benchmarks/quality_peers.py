"""Trains one peer: `python quality_peers.py PEER FOLDER TASK SECONDS`. It runs in the peer's own environment.

FOLDER holds train.csv and test.csv, with the label last. The predictions go to FOLDER/PEER.csv.
"""

import sys
from pathlib import Path

import pandas as pd


def lightgbm(train: pd.DataFrame, test: pd.DataFrame, task: str, seconds: float, folder: Path) -> pd.DataFrame:
    from lightgbm import LGBMClassifier, LGBMRegressor

    rows = pd.concat([train, test]).iloc[:, :-1].set_axis([f"x{i}" for i in range(train.shape[1] - 1)], axis=1)
    for name in rows.select_dtypes(exclude=["number", "bool"]):
        if (dates := pd.to_datetime(rows[name], format="ISO8601", errors="coerce")).notna().all():
            parts = {f"{name} {part}": getattr(dates.dt, part) for part in ("year", "month", "day", "weekday", "hour")}
            rows = rows.drop(columns=name).assign(**parts)
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude=["number", "bool"]), "category"))
    model = (LGBMRegressor if task == "regression" else LGBMClassifier)(verbose=-1)
    model.fit(rows[: len(train)], train.iloc[:, -1])
    if task == "regression":
        return pd.DataFrame(model.predict(rows[len(train) :]))
    return pd.DataFrame(model.predict_proba(rows[len(train) :]), columns=model.classes_)


def autogluon(train: pd.DataFrame, test: pd.DataFrame, task: str, seconds: float, folder: Path) -> pd.DataFrame:
    from autogluon.tabular import TabularPredictor

    metric = {"binary": "roc_auc", "multiclass": "accuracy", "regression": "rmse"}[task]
    predictor = TabularPredictor(train.columns[-1], task, metric, path=str(folder / "autogluon"), verbosity=0)
    predictor.fit(train, time_limit=seconds)
    print("trained:", ", ".join(predictor.model_names()), file=sys.stderr)
    return pd.DataFrame(predictor.predict(test) if task == "regression" else predictor.predict_proba(test))


if __name__ == "__main__":
    peer, name, task, seconds = sys.argv[1:]
    parts = (pd.read_csv(Path(name, f"{part}.csv"), na_values=["?", " "]) for part in ("train", "test"))
    train = {"lightgbm": lightgbm, "autogluon": autogluon}[peer]
    train(*parts, task, float(seconds), Path(name)).to_csv(Path(name, f"{peer}.csv"), index=False)
