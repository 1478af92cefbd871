"""The default portfolio on the real tables that every clone has: Adult, and those that scikit-learn ships."""

import pandas as pd
import pytest
from sklearn import datasets

from tests.support.samples import ROOT


def test_adult_is_read_whole_as_pandas_reads_it(api):
    path = ROOT / "examples/adult.csv.gz"
    profile, table = api.dataset_of_files(path, label="income"), pd.read_csv(path)
    assert (profile["rows"], profile["task"]) == (48_842, "binary")
    assert profile["classes"] == table["income"].value_counts().to_dict()
    numeric = [column["name"] for column in profile["columns"] if column["kind"] == "numeric"]
    assert numeric == list(table.select_dtypes("number"))


@pytest.mark.parametrize(
    ("load", "task", "metric", "least"),
    [
        (datasets.load_breast_cancer, "binary", "auc", 0.97),
        (datasets.load_wine, "multiclass", "accuracy", 0.85),
        (datasets.load_diabetes, "regression", "r2", 0.3),
    ],
    ids=["breast-cancer", "wine", "diabetes"],
)
def test_every_definition_trains_and_the_winner_scores_well_on_unseen_rows(api, load, task, metric, least):
    job = api.race({"race": {"max_epochs": 3}}, load(as_frame=True).frame, label="target")
    assert {definition["status"] for definition in api.definitions(job).values()} == {"completed"}
    assert job["task"] == task and job["winner"]["test"][metric] > least
