"""Models that a release packed, opened by today's code."""

import csv
import json
import pickle
import zipfile

import numpy as np
import pytest

import keirin
from tests.release import races, using

TOLERANCE = 1e-4  # float32's last digits differ between CPUs and between versions of torch


def models(is_wanted=lambda name, record: True):
    return [
        pytest.param(release / "models" / f"{name}.zip", record, id=f"{release.name}-{name}")
        for release in using.releases()
        for name, record in using.recorded(release, "models").items()
        if is_wanted(name, record)
    ]


def data_of(path, record):
    return path.parents[1] / "data" / record["data"]


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("path", "record"), models())
def test_a_released_model_has_the_same_manifest(path, record):
    assert keirin.load(path).manifest == record["manifest"]


@pytest.mark.parametrize(("path", "record"), models(lambda name, _: "pretrained" not in name))
def test_a_released_model_predicts_and_scores_the_same(path, record):
    said = using.predictions(keirin.load(path), data_of(path, record))
    assert using.differences(record["said"], said, tolerance=TOLERANCE) == []


@pytest.mark.parametrize(("path", "record"), models(lambda name, _: "pretrained" in name))
def test_a_released_model_with_a_backbone_predicts_and_scores_the_same(path, record):
    pytest.importorskip("transformers")
    said = using.predictions(keirin.load(path), data_of(path, record))
    assert using.differences(record["said"], said, tolerance=TOLERANCE) == []


@pytest.mark.parametrize(("path", "record"), models(lambda name, _: name in races.PICKLED))
def test_a_model_that_the_release_pickled_predicts_the_same_and_can_be_pickled_again(path, record):
    model = pickle.loads(path.with_suffix(".pickle").read_bytes())
    for one in (model, pickle.loads(pickle.dumps(model))):
        assert isinstance(one, keirin.Model) and one.manifest == record["manifest"]
        said = using.predictions(one, data_of(path, record))
        assert using.differences(record["said"], said, tolerance=TOLERANCE) == []


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("path", "record"), models(lambda name, _: name == "mlp-many-codes"))
def test_a_released_mlp_predicts_the_same_for_enough_rows_to_look_up_its_first_layer(path, record):
    probabilities = keirin.load(path).predict_proba(rows_of(data_of(path, record)) * 50)
    np.testing.assert_allclose(probabilities, record["said"]["probabilities"] * 50, atol=TOLERANCE)


@pytest.mark.parametrize(("path", "record"), models(lambda name, _: name in ("ensemble", "convnet")))
def test_a_released_model_opens_as_a_folder_and_is_saved_unchanged(path, record, tmp_path):
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path / "released")
        files = {name: archive.read(name) for name in archive.namelist()}
    keirin.load(tmp_path / "released").save(tmp_path / "saved")
    saved = {file.name: file.read_bytes() for file in (tmp_path / "saved").iterdir()}
    assert json.loads(saved.pop("manifest.json")) == json.loads(files.pop("manifest.json"))
    assert saved == files


@pytest.mark.parametrize(("path", "record"), models(lambda name, _: name in ("ensemble", "resnet", "perceiver")))
def test_the_commands_predict_and_score_the_same_with_a_released_model(path, record, tmp_path):
    said, data = record["said"], data_of(path, record)
    assert using.run_here("predict", path, data, "--out", tmp_path / "out.csv").exit_code == 0
    rows = rows_of(tmp_path / "out.csv")
    assert [row["prediction"] for row in rows] == said["labels"]
    probabilities = [[float(row[f"probability_{name}"]) for name in said["classes"]] for row in rows]
    np.testing.assert_allclose(probabilities, said["probabilities"], atol=TOLERANCE)
    scored = json.loads(using.run_here("evaluate", path, data, "--json").stdout)
    assert using.differences(said["metrics"], scored["metrics"], tolerance=TOLERANCE) == []
