"""`keirin export --mlflow`, and the callback that logs a race, with the real MLflow."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

import keirin.callbacks
from keirin.model.export import exportable
from keirin.settings import Settings
from keirin_cli.main import main
from tests.support import pictures
from tests.support.inline import Inline
from tests.support.samples import definition, frame, trees_spec

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for name in [name for name in os.environ if name.startswith("MLFLOW_") and "TELEMETRY" not in name]:
    del os.environ[name]  # a developer's own server must get no run
mlflow = pytest.importorskip("mlflow", reason="it needs the mlflow extra")

pytestmark = pytest.mark.filterwarnings("ignore::keirin.errors.InputWarning")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    inline = Inline(Settings(home=tmp_path_factory.mktemp("home")))
    yield inline
    inline.store.close()


def table(task="binary"):
    return frame(task).assign(count=np.arange(600) % 50, share=[f"{n % 90}%" for n in range(600)])


def export(*arguments, code=0):
    result = CliRunner().invoke(main, ["export", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def exported(model, folder):
    model.save(folder / "model")
    assert "input example" not in export(folder / "model", "--mlflow", folder / "for mlflow").stderr
    return folder / "for mlflow"


@pytest.fixture(scope="module")
def binary(lab, tmp_path_factory):
    model = lab.model(lab.race(trees_spec(1) | {"threshold": 0.2}, table(), label="label"))
    return model, exported(model, tmp_path_factory.mktemp("binary"))


def test_mlflow_loads_a_model_that_has_its_signature_and_keeps_its_threshold(binary):
    model, folder = binary
    loaded, rows = mlflow.pyfunc.load_model(folder), table()[::-2]
    signature, answers = loaded.metadata.signature, loaded.predict(rows)
    assert signature.inputs.input_names() == ["height", "width", "colour", "count", "share"]
    assert signature.outputs.input_names() == list(answers) == ["prediction", "probability_no", "probability_yes"]
    assert [kind.name for kind in signature.outputs.input_types()] == ["string", "double", "double"]
    assert answers.index.equals(rows.index)
    np.testing.assert_array_equal(answers.iloc[:, 1:], model.predict_proba(rows))
    assert ((answers["prediction"] == "yes") == (answers["probability_yes"] > 0.2)).all()
    assert answers["probability_yes"].between(0.2, 0.5).any()
    with pytest.raises(mlflow.MlflowException, match=r'row 1, column "height": "tall" is not a number'):
        loaded.predict(rows.assign(height="tall"))


def test_the_folder_holds_the_model_and_no_pickle_and_names_a_loader_that_stays(binary):
    model, folder = binary
    assert keirin.load(folder / "data/model").manifest == model.manifest
    assert {path.suffix for path in folder.rglob("*")} == {"", ".json", ".safetensors", ".txt", ".yaml"}
    assert "loader_module: keirin.model.export.pyfunc\n" in (folder / "MLmodel").read_text()


def test_a_regression_gives_one_column(lab, tmp_path):
    model, rows = lab.model(lab.race(trees_spec(1), frame("regression"))), frame(n_rows=5)
    answers = mlflow.pyfunc.load_model(exported(model, tmp_path)).predict(rows)
    assert answers.to_dict("list") == {"prediction": model.predict(rows).tolist()}


def test_a_model_of_images_takes_the_bytes_of_each_file(lab, tmp_path):
    net = {"family": "convnet", "params": {"widths": [4]}, "training": {"epochs": 1, "steps_per_epoch": 2}}
    archive = pictures.write_zip(tmp_path / "set.zip", pictures.images(8))
    model = lab.model(lab.race_on(lab.dataset_of_files(archive, folds=1), definitions=[net]))
    paths = sorted(pictures.write_folder(tmp_path / "new", pictures.images(6)).rglob("*.png"))
    loaded = mlflow.pyfunc.load_model(exported(model, tmp_path))
    answers = loaded.predict(pd.DataFrame({"file": [path.read_bytes() for path in paths]}))
    np.testing.assert_array_equal(answers.iloc[:, 1:], model.predict_proba(paths))
    for content, message in ((b"words", "row 1"), ("cat.png", "give the bytes"), (archive.read_bytes(), "an archive")):
        with pytest.raises(mlflow.MlflowException, match=message):
            loaded.predict(pd.DataFrame({"file": [content]}))


@pytest.mark.slow
def test_mlflows_own_server_answers_json_and_csv(binary, tmp_path):
    (model, folder), rows = binary, table()[:40].drop(columns="label")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["mlflow", "models", "serve", "-m", folder, "--env-manager", "local", "--port", str(port)]
    server = psutil.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http:
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    http.get("/ping").raise_for_status()
                    break
                time.sleep(0.2)
            as_json = f'{{"dataframe_records": {rows.to_json(orient="records")}}}'
            for kind, body in (("application/json", as_json), ("text/csv", rows.to_csv(index=False))):
                answer = http.post("/invocations", content=body, headers={"Content-Type": kind})
                assert answer.is_success, answer.text
                found = pd.DataFrame(answer.json()["predictions"])
                assert found.pop("prediction").tolist() == model.predict(rows).tolist()
                np.testing.assert_allclose(found, model.predict_proba(rows))
    finally:
        for process in (*server.children(recursive=True), server):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


def test_nothing_is_replaced_or_left_in_part(binary, tmp_path, monkeypatch):
    own = binary[1].with_name("model")
    for taken in (own, own / "manifest.json", binary[1]):
        assert "replaces nothing" in export(own, "--mlflow", taken, code=2).stderr
    assert "is not a folder" in export(own, "--mlflow", own / "manifest.json/new", code=2).stderr
    assert "Give --onnx FILE, --mlflow DIR, or both" in export(own, code=2).stderr

    def fill_the_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(mlflow.models.Model, "save", fill_the_disk)
    assert "No space left" in export(own, "--mlflow", tmp_path / "new", code=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(binary, tmp_path, monkeypatch):
    monkeypatch.setattr(exportable, "find_spec", lambda name: None)
    assert "pip install 'keirin[mlflow]'" in export(binary[1] / "data/model", "--mlflow", tmp_path, code=2).stderr
    with pytest.raises(keirin.InputError, match=r"pip install 'keirin\[mlflow\]'"):
        keirin.callbacks.MlflowCallback()


@pytest.fixture(scope="module")
def tracking(tmp_path_factory):
    before = mlflow.get_tracking_uri()
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path_factory.mktemp('tracking')}/runs.db")
    yield mlflow.MlflowClient()
    mlflow.set_tracking_uri(before)


@pytest.fixture(scope="module")
def raced(lab):
    """A job, and its events as `on_event` gets them."""
    listed = [definition("good"), definition("slow", lr=1e-6), definition("diverges", optimizer="sgd", lr=1e30)]
    job = lab.race({"definitions": listed, "race": {"max_epochs": 4, "policy": "halving"}})
    with lab.http.get(f"/v1/jobs/{job['id']}/events?follow=false") as stream:
        found = re.findall(r"^id: (\d+)\nevent: (\S+)\ndata: (.+)$", stream.text, re.MULTILINE)
    return job, [{"id": int(number), "event": kind, "data": json.loads(data)} for number, kind, data in found]


def logged(events, callback):
    for event in events:
        callback(event)
    return callback.run_id


def children(tracking, run_id):
    experiment = tracking.get_run(run_id).info.experiment_id
    return {
        run.info.run_name: run for run in tracking.search_runs([experiment], f"tags.mlflow.parentRunId = '{run_id}'")
    }


def test_a_race_is_a_run_with_a_child_for_each_definition(lab, tracking, raced):
    job, events = raced
    run = tracking.get_run(logged(events, keirin.callbacks.MlflowCallback("races", run_name="first")))
    assert (run.info.run_name, run.info.status) == ("first", "FINISHED")
    assert tracking.get_experiment(run.info.experiment_id).name == "races"
    runs = children(tracking, run.info.run_id)
    endings = {name: (child.info.status, child.data.tags["keirin.status"]) for name, child in runs.items()}
    assert endings == {
        "good": ("FINISHED", "completed"),
        "slow": ("KILLED", "pruned"),
        "diverges": ("FAILED", "failed"),
    }
    assert (run.data.tags["keirin.winner"], run.data.metrics["test_auc"]) == ("good", job["winner"]["test"]["auc"])
    assert runs["slow"].data.params.items() >= {"widths": "[16]", "training.lr": "1e-06"}.items()
    assert runs["diverges"].data.tags["keirin.family"] == "mlp"
    curve = tracking.get_metric_history(runs["good"].info.run_id, "validation_auc")
    expected = lab.definitions(job)["good"]["curve"]
    assert [(one.step, one.value) for one in curve] == [(one["epoch"], one["validation"]["auc"]) for one in expected]


def test_a_race_that_broke_off_is_closed_by_the_next_under_the_active_run(tracking, raced):
    with mlflow.start_run() as outer:
        callback = keirin.callbacks.MlflowCallback()
        first, second = logged(raced[1][:6], callback), logged(raced[1], callback)
    statuses = {run.info.run_id: run.info.status for run in children(tracking, outer.info.run_id).values()}
    assert statuses == {first: "KILLED", second: "FINISHED"}
    assert {run.info.status for run in children(tracking, first).values()} == {"KILLED"}


def test_a_race_goes_on_with_one_warning_if_logging_fails(tracking, raced):
    callback = keirin.callbacks.MlflowCallback()
    tracking.delete_run(logged(raced[1][:1], callback))
    with pytest.warns(UserWarning, match="no longer logged to MLflow") as caught:
        logged(raced[1][1:], callback)
    assert len(caught) == 1
