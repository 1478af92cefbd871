"""The tables, which of them are set aside, and the splits that every contender gets."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

from keirin.data.reading import read_table

LEAST_PROBABILITY = 1e-7  # so that a class which a model has dropped as too rare costs it a finite loss


@dataclass(frozen=True)
class Table:
    file: str
    task: str
    label: str | None = None  # None is the last column
    leaks: tuple[str, ...] = ()  # columns that give the label away

    @property
    def name(self) -> str:
        return self.file.partition(".")[0]


# Defaults and the portfolio are chosen on these alone.
FOR_TUNING = [
    Table("pima.csv", "binary"),
    Table("titanic.csv", "binary", "Survived"),
    Table("german-credit.csv", "binary"),
    Table("phoneme.csv", "binary"),
    Table("churn.csv", "binary"),
    Table("grid.csv", "binary"),
    Table("diabetes130-valid.libsvm", "binary"),
    Table("mammography.csv", "binary"),
    Table("card-default.csv", "binary"),
    Table("bank.csv", "binary"),
    Table("adult.csv", "binary"),
    Table("mice.csv", "multiclass", leaks=("Genotype", "Treatment", "Behavior")),
    Table("letter.csv", "multiclass", "lettr"),
    Table("poker.csv", "multiclass"),
    Table("concrete.csv", "regression"),
    Table("ames.csv", "regression"),
    Table("wine.csv", "regression", "quality"),
    Table("bikeshare.csv", "regression", "count", ("casual", "registered")),
    Table("california.csv", "regression", "median_house_value"),
    Table("traffic.csv", "regression"),
]
# Of the 19 tables that no default had been chosen on, every other one of each task by size, from the smallest.
SET_ASIDE = [
    Table("blood.csv", "binary"),
    Table("juice.csv", "binary", "Purchase"),
    Table("telescope.csv", "binary"),
    Table("open-payments.csv.gz", "binary"),
    Table("glass.csv", "multiclass"),
    Table("midwest.csv", "multiclass", "Census_Region", ("In_what_ZIP_code_is_your_home_located",)),
    Table("energy.csv", "regression", "Heating Load", ("Cooling Load",)),
    Table("insurance.csv", "regression"),
    Table("parkinsons.csv", "regression", "total_UPDRS", ("motor_UPDRS",)),
    Table("salaries.csv", "regression"),
]


def write_split(table: Table, source: Path, split: int, folder: Path) -> np.ndarray:
    """Write train.csv, with `label` last, and test.csv, a fifth of the rows without it. Return those rows' labels."""
    cells = read_table(source / table.file)
    rows = pd.DataFrame({name: cells.text(name) for name in cells.names if name not in table.leaks})
    label = table.label or cells.names[-1]
    for name, kind in cells.format.get("kinds", {}).items():
        if kind == "categorical" and name != label:  # ids, which a CSV's reader would take for quantities
            rows[name] = "id " + rows[name]
    truth, is_regression = rows.pop(label), table.task == "regression"
    rows["label"] = truth if is_regression else "class " + truth
    train, test = train_test_split(rows, test_size=0.2, random_state=split, stratify=None if is_regression else truth)
    train.to_csv(folder / "train.csv", index=False)
    test.drop(columns="label").to_csv(folder / "test.csv", index=False)
    return test["label"].to_numpy(float if is_regression else str)


def error_of(task: str, truth: np.ndarray, predicted: pd.DataFrame) -> float:
    """RMSE, 1 - AUC or log loss. `predicted` has one column of numbers, or each class's probability by its name."""
    if task == "regression":
        return float(root_mean_squared_error(truth, predicted.iloc[:, 0]))
    if task == "binary":
        return float(1 - roc_auc_score(truth == predicted.columns[0], predicted.iloc[:, 0]))
    of_the_truth = (predicted.to_numpy() * (predicted.columns.to_numpy() == truth[:, None])).sum(axis=1)
    return float(-np.log(of_the_truth.clip(LEAST_PROBABILITY)).mean())
