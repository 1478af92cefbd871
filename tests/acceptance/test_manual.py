"""The manual's examples run as printed, on data that is cut short."""

import csv
import gzip
import json
import shutil
import zipfile
from collections import Counter

import pandas as pd
import pytest

from tests.support import samples, servers
from tests.support.manual import Reader, blocks
from tests.support.samples import ROOT

N_ROWS = 500


@pytest.fixture
def clone(tmp_path):
    """Stands in for the root of a clone."""
    folder = tmp_path / "clone"
    shutil.copytree(ROOT / "examples", folder / "examples")
    lines = gzip.decompress((ROOT / "examples/adult.csv.gz").read_bytes()).splitlines(keepends=True)
    (folder / "examples/adult.csv.gz").write_bytes(gzip.compress(b"".join(lines[: N_ROWS + 1])))
    (folder / "quick.yaml").write_text("race: {max_epochs: 2}")
    return folder


@pytest.fixture
def reader(clone, monkeypatch):
    servers.program("curl")
    servers.program("jq")
    monkeypatch.setenv("KEIRIN_BACKBONES", "none")
    with Reader(clone, quickly="--spec quick.yaml --folds 1 --workers 1") as reader:
        yield reader


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def split(name, clone, earlier, later):
    table = pd.read_csv(samples.shared_data(name), dtype=str, keep_default_na=False)
    table[:N_ROWS].to_csv(clone / earlier, index=False)
    table[-100:].to_csv(clone / later, index=False)
    return table[-100:]


def thinned(name, clone, n_each):
    """Copies a zip with a few files of each folder, and returns one of them."""
    source, counts = samples.shared_data(name), Counter()
    with zipfile.ZipFile(source) as whole, zipfile.ZipFile(clone / source.name, "w") as few:
        for member in whole.namelist():
            counts.update([folder := member.rpartition("/")[0]])
            if counts[folder] <= n_each:
                few.writestr(member, content := whole.read(member))
    return content


def test_the_readme(reader, clone):
    reader.follow("README.md")
    assert len(read_csv(clone / "predictions.csv")) == N_ROWS


def test_the_readmes_python(reader, clone):
    (clone / "churn.csv").write_bytes(samples.frame().rename(columns={"label": "churned"}).to_csv().encode())
    (clone / "customers.csv").write_bytes((clone / "churn.csv").read_bytes())
    (clone / "program.py").write_text(blocks("README.md", "python")[0] + "print(len(chances))")
    assert reader.type("python program.py 2>/dev/null").split() == ["600"]


def test_the_tutorial(reader):
    reader.follow("docs/tutorial.md")
    assert reader.run_programs("docs/tutorial.md", "print(model.predict('people.csv')[0])") == "<=50K"


def test_churn(reader, clone):
    split("tables/churn.csv", clone, "churn.csv", "customers.csv")
    reader.follow("docs/recipes/churn.md")
    assert json.loads((clone / "churn-model/manifest.json").read_text())["threshold"]["probability"] < 0.5


def test_prices(reader, clone):
    houses = split("tables/ames.csv", clone, "ames.csv", "houses.csv")
    houses.assign(GrLivArea=houses["GrLivArea"].astype(int) * 0.0929).to_csv(clone / "metric.csv", index=False)
    reader.follow("docs/recipes/prices.md")
    assert len(read_csv(clone / "prices.csv")) == 100


def test_text(reader, clone):
    for name in ("banking77-train", "banking77-test", "nlupp-banking-train", "nlupp-banking-test"):
        table = pd.read_csv(samples.shared_data(f"text/{name}.csv"))
        table.sample(400, random_state=0).to_csv(clone / f"{name}.csv", index=False)
    reader.follow("docs/recipes/text.md")
    assert json.loads((clone / "intents/manifest.json").read_text())["task"] == "multilabel"


def test_images_and_sound(reader, clone):
    (clone / "new-photos").mkdir()
    (clone / "new-photos/meadow.jpg").write_bytes(thinned("images/ants-bees.zip", clone, 12))
    (clone / "clip.wav").write_bytes(thinned("audio/spoken-digits.zip", clone, 5))
    reader.quickly = "--time 4s --folds 1 --workers 1"
    reader.follow("docs/recipes/images-and-sound.md")
    assert json.loads((clone / "digits/manifest.json").read_text())["classes"] == list("0123456789")


def test_your_own_loop(reader, clone):
    reader.follow("docs/recipes/own-loop.md")
    score = reader.run_programs("docs/recipes/own-loop.md", "assert '0.weight' in weights; print(result.score)")
    assert float(score) == pytest.approx(float(read_csv(clone / "tuned/report.csv")[0]["score"]))
    assert float(score) > 0.9


def test_the_script_for_those_who_come_from_optuna_gives_back_its_best_net(reader, clone):
    own = """import keirin, torch
X = torch.randn(300, 2); Y = (X[:, 0] > 0).long()
make_net = lambda width: torch.nn.Sequential(torch.nn.Linear(2, width), torch.nn.Linear(width, 2))
validate = lambda net: (net(X).argmax(1) == Y).float().mean().item()
def train_one_epoch(net, optimizer):
    optimizer.zero_grad(); torch.nn.functional.cross_entropy(net(X), Y).backward(); optimizer.step()
"""
    (script,) = blocks("docs/guide/from-optuna-or-ray.md", "python")
    (clone / "program.py").write_text(f"{own}{script}print(validate(net) == result.score > 0.9)")
    assert reader.type("python program.py").split()[-1] == "True"


def test_a_teams_server(reader, clone):
    split("tables/churn.csv", clone, "churn.csv", "customers.csv")
    reader.follow("docs/recipes/team-server.md")
    (alias,) = json.loads(reader.type("keirin alias list --json"))
    assert alias["model"] == json.loads(reader.type("keirin jobs --search march --json"))[0]["model"]


def test_adding_a_family(reader, clone):
    pytest.importorskip("xgboost")
    reader.follow("docs/recipes/family.md")
    raced = {row["family"] for row in read_csv(clone / "model/report.csv") if row["status"] != "failed"}
    assert raced == {"xgboost", "trees", "mlp"}


def test_a_policy_and_a_metric(reader, clone):
    reader.follow("docs/guide/plugins.md")
    best, loser = read_csv(clone / "model/report.csv")
    assert (best["name"], best["epoch"], best["metric"]) == ("brisk", "4", "brier")
    assert (loser["status"], loser["epoch"], loser["reason"]) == ("pruned", "2", "lost the audition")


def test_http_gives_the_predictions_of_the_download(reader, clone):
    reader.follow("docs/guide/http.md")
    answers = json.loads((clone / "predictions.json").read_text())["predictions"]
    assert [float(row["probability_>50K"]) for row in read_csv(clone / "predictions.csv")] == pytest.approx(
        [answer["probabilities"][">50K"] for answer in answers], abs=1e-5
    )


def test_python_gives_one_model_with_and_without_a_server(reader, clone):
    reader.type("keirin up")
    then = "assert list(labels) == [answer['prediction'] for answer in answers]; print(min(scores))"
    assert float(reader.run_programs("docs/guide/python.md", then)) > 0.7
    own, served = (clone / name / "weights.safetensors" for name in ("model", "served-model"))
    assert own.read_bytes() == served.read_bytes()
