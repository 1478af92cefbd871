"""Folders of images and of other files, through the commands and real workers."""

import csv
import json

import pytest

from tests.support import pictures
from tests.support.commands import contents, invoke


@pytest.fixture
def spec(folder):
    (folder / "nets.json").write_text(
        json.dumps({"definitions": [pictures.small_net(), pictures.small_net("b", "resnet")]})
    )
    return ["--spec", "nets.json", "--folds", 1]


def table(printed):
    return list(csv.DictReader(printed.splitlines()))


def test_an_odd_zip_is_inspected_trained_on_and_predicted_for(server, folder, spec):
    odd = pictures.odd_zip(folder)
    profile = json.loads(invoke("inspect", odd, "--json").stdout)
    assert (profile["kind"], profile["task"], profile["columns"]) == ("images", "multiclass", [])

    done = invoke("fit", odd, *spec, "--json", env=server.env)
    assert all(f"Skipped {name}: " in done.stderr for name in (*pictures.ODD_DAMAGED, *pictures.ODD_LITTER))
    new = pictures.images(1, pictures.ODD_CLASSES, start=7000, size=(50, 40), form="JPEG") | {"cut.png": b"\x89PNG"}
    offline = invoke("predict", "model", pictures.write_folder(folder / "new", new))
    rows = table(offline.stdout)
    assert list(rows[0])[:3] == ["file", "prediction", "probability_across"] and "cut.png" in offline.stderr
    assert [(row["file"], row["prediction"]) for row in rows] == [(f"{c}/7000.jpeg", c) for c in pictures.ODD_CLASSES]
    model = json.loads(done.stdout)["model"]
    for data in ("new", pictures.write_zip(folder / "new.zip", new)):
        assert table(invoke("predict", model, data, env=server.env).stdout) == rows
    assert "cut.png" in invoke("predict", model, "new/cut.png", "--out", "a.csv", env=server.env, code=2).stderr
    assert not (folder / "a.csv").exists()
    formula = pictures.write_folder(folder / "formula", {"=1+1": new["down/7000.jpeg"]})
    assert table(invoke("predict", model, formula, env=server.env).stdout)[0]["file"] == "./=1+1"


def test_a_folder_gives_one_model_on_any_number_of_workers_and_a_later_fit_starts_from_it(server, folder, spec):
    data = pictures.image_folder(folder, classes=("across", "down"))
    invoke("fit", data, *spec, "--out", "served", env=server.env)
    invoke("fit", data, *spec, "--workers", 1)
    assert contents("model")["weights.safetensors"] == contents("served")["weights.safetensors"]

    more = pictures.image_folder(folder, "more", size=(48, 48))
    (folder / "short.json").write_text('{"race": {"max_epochs": 3}}')
    done = invoke("fit", more, "--start-from", "model", "--spec", "short.json", "--folds", 1, "--json", env=server.env)
    assert "as 16x16 in colour" in done.stderr and json.loads(done.stdout)["winner"]["test"]["accuracy"] > 0.9


def test_the_default_portfolio_tells_kinds_of_files_apart_and_reports_its_bytes(server, folder):
    done = invoke("fit", pictures.kinds_folder(folder, n_each=50), "--folds", 1, "--json", env=server.env)
    assert json.loads(done.stdout)["winner"]["test"]["accuracy"] >= 0.95
    assert "perceiver: trained on " in done.stderr and " a second" in done.stderr


def test_the_client_adds_files_class_by_class(server, folder):
    client, data = server.client, pictures.image_folder(folder, n_each=6)
    dataset = client.add_files(None, data / "across", "across")
    dataset = client.add_files(dataset, sorted((data / "down").iterdir()), "down")
    dataset = client.add_files(dataset, pictures.image_zip(folder, classes=("down", "spot"), n_each=4, start=50))
    assert dataset["classes"] == {"across": 6, "down": 10, "spot": 4}


def test_a_link_or_a_path_that_leaves_is_refused_with_nothing_written(server, folder):
    data = pictures.image_folder(folder)
    (data / "down" / "link.png").symlink_to(folder / "binary.csv")
    leaving = pictures.write_zip(folder / "leaving.zip", pictures.images() | {"../escaped.png": b"x"})
    for given, name in ((data, "link.png"), (leaving, "../escaped.png")):
        assert name in invoke("fit", given, env=server.env, code=2).stderr
    assert not list(folder.parent.rglob("escaped.png")) and not (folder / "model").exists()
