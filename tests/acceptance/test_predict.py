"""`keirin predict`, `evaluate` and `inspect`, with a model as a folder and as an id."""

import io
import json

import pandas as pd
import pytest

from keirin import InputError, load
from tests.support import samples
from tests.support.commands import invoke

CLASSES = ["high", "low", "middle"]


def test_a_folder_and_an_id_write_the_same_rows_with_kept_columns_first(server, trained, folder):
    rows = samples.frame("multiclass", n_rows=200, seed=1).assign(id=[f"{i:04}" for i in range(200)])
    rows.loc[0, "colour"] = "never seen"
    rows[["colour", "id", "width", "height"]].to_csv("new.csv", index=False)
    keep = ["--keep", "id", "--keep", "colour"]

    printed = invoke("predict", trained.folder, "new.csv", *keep).stdout
    assert invoke("predict", trained.job["model"], "new.csv", *keep, "--out", "out.csv", env=server.env).stdout == ""

    offline, served = (pd.read_csv(source, dtype={"id": str}) for source in (io.StringIO(printed), "out.csv"))
    pd.testing.assert_frame_equal(offline, served, atol=1e-6)
    assert list(offline) == ["id", "colour", "prediction", *(f"probability_{name}" for name in CLASSES)]
    assert list(offline["id"]) == list(rows["id"])
    probabilities = offline.filter(like="probability_")
    assert list(probabilities.idxmax(axis=1)) == list("probability_" + offline["prediction"])
    assert probabilities.sum(axis=1).tolist() == pytest.approx([1] * 200)
    assert (offline["prediction"] == rows["label"]).mean() > 0.7


def test_evaluate_scores_the_labelled_rows_alike_for_a_folder_and_an_id(server, trained, folder):
    rows = samples.frame("multiclass", n_rows=200, seed=1)
    rows.loc[:4, "label"] = None
    rows.to_csv("new.csv", index=False)

    served = json.loads(invoke("evaluate", trained.job["model"], "new.csv", "--json", env=server.env).stdout)
    assert (served["rows"], served["unlabelled"]) == (195, 5)
    predicted = [answer["prediction"] for answer in server.client.predict(trained.job, rows)]
    assert served["metrics"]["accuracy"] == pytest.approx((rows["label"] == predicted).sum() / 195)

    offline = invoke("evaluate", trained.folder, "new.csv")
    printed = {name: float(value) for name, value in map(str.split, offline.stdout.splitlines())}
    assert printed == pytest.approx(served["metrics"], abs=1e-4)
    assert "Scored 195 rows. Left out, for having no label: 5." in offline.stderr


def test_a_named_encoding_reaches_the_reader_from_every_command_and_from_python(server, trained, folder):
    rows = samples.frame("multiclass", n_rows=60, seed=1).assign(town="Köln")
    rows.to_csv("dos.csv", index=False, encoding="cp850")
    named = ("dos.csv", "--encoding", "cp850")

    assert json.loads(invoke("inspect", *named, "--label", "label", "--json").stdout)["format"]["encoding"] == "cp850"
    for model in (trained.folder, trained.job["model"]):
        predicted = invoke("predict", model, *named, "--keep", "town", env=server.env)
        assert (predicted.stdout.count("Köln,"), predicted.stderr) == (60, "")
        assert "UTF-8" not in invoke("evaluate", model, *named, env=server.env).stderr
    assert server.client.upload("dos.csv", "label", encoding="cp850")["format"]["encoding"] == "cp850"
    with pytest.raises(InputError, match="line 2: the text is not valid ASCII"):
        load(trained.folder).predict("dos.csv", encoding="ascii")


def test_inspect_shows_how_a_file_is_read(folder):
    rows = samples.frame()
    profile = json.loads(invoke("inspect", "binary.csv", "--json").stdout)
    assert (profile["rows"], profile["task"], profile["label"], profile["warnings"]) == (600, "binary", "label", [])
    assert profile["classes"] == rows["label"].value_counts().to_dict()
    assert [(column["name"], column["kind"], column["missing"]) for column in profile["columns"][:3]] == [
        ("height", "numeric", 0),
        ("width", "numeric", rows["width"].isna().sum()),
        ("colour", "categorical", rows["colour"].isna().sum()),
    ]
    assert 'Label: "height". Task: regression.' in invoke("inspect", "binary.csv", "--label", "height").stdout
