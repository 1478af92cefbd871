"""The default portfolio on real tables."""

import json
import re
import shlex

import pytest

from tests.support import samples
from tests.support.commands import invoke, keirin


def test_the_demo_reaches_a_test_auc_of_0_91_on_adult(folder):
    command = re.search(r"^demo:.*\n\t\S*keirin (.*)", (samples.ROOT / "Makefile").read_text(), re.M)[1]
    (folder / "examples").symlink_to(samples.ROOT / "examples")
    done = keirin(*shlex.split(command))
    assert "--workers 2" in command and "48,842 rows" in done.stderr
    assert float(re.search(r"^Test auc: ([\d.]+), ", done.stdout, re.M)[1]) >= 0.91


def test_letter_reaches_a_test_accuracy_of_0_96(server, folder):
    data = samples.shared_data("tables/letter.csv")
    (folder / "short.json").write_text(json.dumps({"race": {"max_epochs": 12}}))
    done = invoke("fit", data, "--label", "lettr", "--spec", "short.json", "--json", env=server.env)
    job = json.loads(done.stdout)
    assert job["task"] == "multiclass" and job["winner"]["test"]["accuracy"] >= 0.96


def test_california_trains_as_a_regression(server, folder):
    data = samples.shared_data("tables/california.csv")
    (folder / "short.json").write_text(json.dumps({"race": {"max_epochs": 3}}))
    done = invoke("fit", data, "--label", "median_house_value", "--spec", "short.json", env=server.env)
    assert "Task: regression." in done.stderr
    scores = re.search(r"^Test rmse: ([\d,.]+), .* \(baseline, always the mean: ([\d,.]+)\)", done.stdout, re.M)
    rmse, baseline = (float(score.replace(",", "")) for score in scores.groups())
    assert rmse < baseline / 2
    assert re.search(r"^  r2 .* 0\.0000$", done.stdout, re.M)

    heading, *values = invoke("predict", "model", data).stdout.splitlines()
    assert (heading, len(values)) == ("prediction", 20_640)
    assert 190_000 < sum(map(float, values)) / len(values) < 225_000


@pytest.mark.parametrize(
    ("name", "options", "task"),
    [
        ("tables/bank.csv", {"label": "y"}, "binary"),
        ("tables/bikeshare.csv", {"label": "count", "drop": ["casual", "registered"]}, "regression"),
        ("tables/churn.csv", {"label": "Churn"}, "binary"),
        ("tables/diabetes130-valid.libsvm", {"test": "tables/diabetes130-test.libsvm"}, "binary"),
        ("tables/german-credit.csv", {}, "binary"),
        ("tables/mammography.csv", {}, "binary"),
        ("tables/phoneme.csv", {}, "binary"),
        ("tables/titanic.csv", {"label": "Survived"}, "binary"),
        ("text/sms-spam.tsv", {"label": "column_1"}, "binary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_definition_of_the_portfolio_trains_on_a_file_as_it_comes(server, name, options, task):
    options = options | ({} if "titanic" in name else {"folds": 1})  # five take five times as long
    options = options | ({"test": samples.shared_data(options["test"])} if "test" in options else {})
    client = server.client
    job = client.wait(client.submit(client.upload(samples.shared_data(name), **options), race={"max_epochs": 1}))
    assert (job["task"], {d["status"] for d in client.definitions(job)}) == (task, {"completed"})
    ours, trivial = (job["winner"][part][job["metric"]] for part in ("test", "baseline"))
    assert ours < 0.7 * trivial if task == "regression" else ours > 0.6
