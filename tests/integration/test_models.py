"""The bundle: over HTTP, offline, and on disk."""

import io
import json
import pickle
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import keirin
from keirin import limits
from keirin.errors import InputWarning
from keirin.model.folder import write_folder
from keirin.sdk.specs import compose_spec
from keirin_api import context
from tests.support import commands
from tests.support.samples import csv_file, frame, small_spec


def downloaded(api, job, folder):
    (folder / "model.zip").write_bytes(api.http.get(f"/v1/models/{job['model']}/download").data)
    return keirin.load(folder / "model.zip")


def predict(api, model, **request):
    return api.http.post(f"/v1/models/{model}/predict", **request)


@pytest.fixture
def folder(api, tmp_path):
    downloaded(api, api.race(small_spec(1)), tmp_path).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_json_a_file_and_the_offline_model_all_predict_the_same(stack, tmp_path, task):
    job, rows = stack.race(table=frame(task)), frame(task, n_rows=40, seed=1)
    path = csv_file(tmp_path, task, n_rows=40, seed=1)
    answers = predict(stack, job["model"], json={"rows": json.loads(rows.to_json(orient="records"))}).json[
        "predictions"
    ]
    assert predict(stack, job["model"], data={"file": path.open("rb")}).json["predictions"] == answers
    model = downloaded(stack, job, tmp_path)
    for data in (rows, path, rows.to_dict("records"), rows.drop(columns="label").to_numpy()):
        assert model.predict(data).tolist() == [answer["prediction"] for answer in answers]
    if task == "regression":
        assert not hasattr(model, "classes_")
    else:
        assert list(answers[0]["probabilities"]) == model.classes_.tolist() == sorted(set(rows["label"]))
        assert model.predict_proba(rows).tolist() == [list(answer["probabilities"].values()) for answer in answers]


def test_the_test_score_is_what_evaluating_the_test_file_gives(api, tmp_path):
    dataset = api.dataset(test=frame(n_rows=100, seed=1))
    path = api.http.post("/v1/jobs", json={"dataset": dataset["id"], **small_spec()}).headers["Location"]
    api.run()
    job, file = api.get(path), csv_file(tmp_path, n_rows=100, seed=1)
    scores = api.http.post(f"/v1/models/{job['model']}/evaluate", data={"file": file.open("rb")}).json
    assert scores == {"rows": 100, "unlabelled": 0, "unseen": 0, "metrics": pytest.approx(job["winner"]["test"])}
    assert downloaded(api, job, tmp_path).evaluate(file) == job["winner"]["test"]


def test_odd_rows_get_a_finite_answer_and_bad_ones_a_reason(api, monkeypatch):
    model = api.race()["model"]
    blobs = api.blobs()
    odd = [
        {"COLOUR": "purple", "Height": 1e300, "width": None, "extra": 1},
        {"colour": "", "height": "-2", "width": "?"},
    ]
    for answer in predict(api, model, json={"rows": odd}).json["predictions"]:
        assert sum(answer["probabilities"].values()) == pytest.approx(1)
    assert predict(api, model, json={"rows": []}).json == {"predictions": []}
    for body, message in [
        ({"rows": [{"height": 1, "colour": "red"}]}, "width"),
        ({"rows": [{"height": "tall", "width": 1, "colour": "red"}]}, "tall"),
        ({"rows": [1]}, "Expected a list of rows"),
        ({"row": []}, 'Did you mean "rows"?'),
    ]:
        response = predict(api, model, json=body)
        assert response.status_code == 422 and message in response.json["detail"]
    monkeypatch.setattr(limits, "PREDICTION_ROWS", 1)
    assert predict(api, model, json={"rows": odd}).status_code == 413
    assert predict(api, model, data={"file": (io.BytesIO(frame().to_csv().encode()), "x.csv")}).status_code == 413
    assert api.blobs() == blobs


def test_a_tables_warnings_reach_the_caller_in_python_and_over_http(api, tmp_path):
    job, path = api.race(small_spec(1)), tmp_path / "new.csv"
    path.write_text("height,width,colour\n1,0,red\n,,\n-1,2,blue\n")
    expected = ["new.csv, row 3 is empty. Such rows (1) are left out."]
    model = downloaded(api, job, tmp_path)
    with pytest.warns(InputWarning) as caught:
        assert len(model.predict(path)) == 2
    assert [(str(warning.message), warning.filename) for warning in caught] == [(expected[0], __file__)]
    answer = predict(api, job["model"], data={"file": (io.BytesIO(path.read_bytes()), "new.csv")}).json
    assert (len(answer["predictions"]), answer["warnings"]) == (2, expected)
    clean = {"rows": [{"height": 1, "width": 0, "colour": "red"}]}
    assert "warnings" not in predict(api, job["model"], json=clean).json


def test_categories_that_are_spelled_another_way_are_warned_of(api):
    model, rows = (
        api.race(small_spec(1))["model"],
        frame(n_rows=40).dropna().assign(colour=lambda f: f.colour.str.upper()).to_dict("records"),
    )
    stranger = {"height": 1, "width": 0, "colour": "rouge"}
    assert "warnings" not in predict(api, model, json={"rows": [*rows, stranger]}).json
    (warning,) = predict(api, model, json={"rows": [rows[0], stranger]}).json["warnings"]
    assert 'column "colour": 1 of 2 rows have a value that the model does not know, such as "rouge"' in warning
    (warning,) = api.dataset(test=frame().replace("red", "rouge"))["warnings"]
    assert warning.startswith('test.csv, column "colour"')


def test_a_downloaded_model_can_be_imported_by_another_owner(stack, tmp_path):
    job, row = stack.race(), {"rows": [{"height": 1, "width": 0, "colour": "red"}]}
    expected = predict(stack, job["model"], json=row).json
    downloaded(stack, job, tmp_path).save(tmp_path / "model")
    zipped_by_hand = shutil.make_archive(tmp_path / "mine", "zip", tmp_path, "model")
    stack.http = stack.client_of("bob")
    with open(zipped_by_hand, "rb") as file:  # noqa: PTH123
        imported = stack.http.post("/v1/models", data={"file": file}).json
    assert (imported["status"], imported["test"]) == ("ready", job["winner"]["test"])
    assert predict(stack, imported["id"], json=row).json == expected
    refused = stack.http.post("/v1/models", data={"file": (io.BytesIO(b"no zip"), "x.zip")})
    assert refused.status_code == 422 and "x.zip: not a model" in refused.json["detail"]


@pytest.mark.parametrize(
    ("spelled", "expected"),
    [((0, 1), [0, 1]), ((False, True), [False, True]), ((0.5, 2.0), [0.5, 2.0]), (("007", "8"), ["007", "8"])],
)
def test_classes_come_back_in_python_as_they_were_spelled(api, tmp_path, spelled, expected):
    table = frame()
    table["label"] = [spelled[label == "yes"] for label in table["label"]]
    model = downloaded(api, api.race(small_spec(1, max_epochs=9), table), tmp_path)
    assert [(type(c), c) for c in model.classes_.tolist()] == [(type(c), c) for c in expected]
    assert np.mean(model.predict(table) == table["label"]) > 0.8


def test_a_prediction_looks_up_its_model_once(api, monkeypatch):
    model, counted = api.race(small_spec(1))["model"], Mock(wraps=context.owned)
    for resource in ("models", "predictions"):
        monkeypatch.setattr(f"keirin_api.resources.{resource}.owned", counted)
    assert predict(api, model, json={"rows": [{"height": 1, "width": 1, "colour": "blue"}]}).status_code == 200
    assert counted.call_count == 1


def test_a_model_can_be_sent_to_another_process(folder):
    model = keirin.load(folder)
    assert model.predict(frame()).tolist() == pickle.loads(pickle.dumps(model)).predict(frame()).tolist()


def edit_manifest(folder, **changes):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | changes))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "weights.safetensors").write_bytes(b"cut"), "weights.safetensors is damaged"),
        (lambda folder: (folder / "encoders.json").unlink(), "encoders.json is missing"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "manifest.json is not JSON"),
        (lambda folder: edit_manifest(folder, format_version=99), "format version is 99"),
        (lambda folder: edit_manifest(folder, files={"../secret": "0"}), "manifest.json is damaged"),
        (shutil.rmtree, "No such file"),
    ],
)
def test_a_model_that_is_not_whole_is_refused_with_the_cause(folder, spoil, message):
    spoil(folder)
    with pytest.raises(keirin.InputError, match=message):
        keirin.load(folder)


def test_a_folder_or_zip_of_several_labels_is_refused_with_the_subfolders_to_choose_from(api, folder, tmp_path):
    outer, table = tmp_path / "labels", csv_file(tmp_path, "binary")
    for label in ("spend", "churn"):
        shutil.copytree(folder, outer / label)
    (outer / "notes").mkdir()
    archive = Path(shutil.make_archive(outer, "zip", tmp_path, "labels"))
    choices = 'Give one of its subfolders: "churn", "spend".'
    for opening in (
        keirin.load,
        lambda path: compose_spec({"from_report": {"report": path}}, time=None, stop_at=None, positive=None),
    ):
        with pytest.raises(keirin.InputError, match=choices):
            opening(outer)
    for arguments in (("export", outer, "--onnx", tmp_path / "model.onnx"), ("predict", outer, table)):
        assert choices in commands.invoke(*arguments, code=2).stderr

    with pytest.raises(keirin.InputError, match='subfolders: "labels/churn", "labels/spend"'):
        keirin.load(archive)
    refused = api.http.post("/v1/models", data={"file": (io.BytesIO(archive.read_bytes()), "labels.zip")})
    assert refused.status_code == 422 and "labels/spend" in refused.json["detail"]

    shutil.copytree(outer, folder, dirs_exist_ok=True)  # a model stays one, whatever is kept inside its folder
    for path in (outer / "churn", folder, shutil.make_archive(folder, "zip", tmp_path, folder.name)):
        assert len(keirin.load(path).predict(frame())) == 600


def test_saving_replaces_an_earlier_model_and_keeps_the_users_files(folder):
    (folder / "notes.txt").write_text("mine")
    for report in ("report.csv", "report.html"):
        (folder / report).write_text("of the earlier model")
    keirin.load(folder).save(folder)
    assert sorted(path.name for path in folder.iterdir()) == [
        "columns.json",
        "encoders.json",
        "leaderboard.json",
        "manifest.json",
        "notes.txt",
        "weights.safetensors",
    ]


def test_saving_never_replaces_any_other_folder(folder, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(keirin.InputError, match="not a model's folder"):
        keirin.load(folder).save(tmp_path / "site")
    assert (tmp_path / "site" / "manifest.json").read_text() == '{"name": "a web app"}'


def test_a_save_that_fails_leaves_the_earlier_model_whole(folder):
    before = sorted(folder.parent.iterdir())
    with pytest.raises(keirin.InputError, match="cannot write the model"):
        write_folder(folder, {"manifest.json": b"{}", "no/such/folder": b""})
    assert len(keirin.load(folder).predict(frame())) == 600
    assert sorted(folder.parent.iterdir()) == before
