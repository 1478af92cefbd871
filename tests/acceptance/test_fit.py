"""`keirin fit`: what it prints, and its options. Most run against one server, which spares starting a stack."""

import json
import re
import shlex

import pytest

from tests.support import samples
from tests.support.commands import contents, invoke, keirin


@pytest.fixture
def fit(server, folder):
    def run(*options, spec="spec.json"):
        return invoke("fit", "binary.csv", "--spec", spec, *options, env=server.env)

    return run


@pytest.mark.everyday
def test_with_no_options_it_says_how_it_read_the_file_who_won_and_how_to_predict(folder, home):
    samples.csv_file(folder, name="my data.csv")
    done = keirin("fit", "my data.csv")

    assert done.stderr.splitlines()[:4] == [
        "Read my data.csv: 600 rows, 4 columns (utf-8, commas).",
        'Label: "label", the last column (--label picks another). Task: binary, "no" (427), "yes" (173).',
        "Features: 2 numeric, 1 categorical; 2 with missing values.",
        "Rows: 480 to train on and validate in 5 folds, 120 to test.",
    ]
    assert re.search(r"^[\w-]+: epoch 1, loss [\d.]+, auc [\d.]+$", done.stderr, re.M)
    assert "\x1b" not in done.stderr + done.stdout

    manifest = json.loads((folder / "model/manifest.json").read_text())
    winner, test, *_, command = done.stdout.splitlines()
    assert winner.startswith("Winner: {name}, at epoch {epoch} ".format(**manifest["members"][0]))
    likely = "95% interval {:.4f} to {:.4f}".format(*manifest["intervals"]["auc"])
    assert test == f"Test auc: {manifest['test']['auc']:.4f}, {likely} (baseline, always the commonest class: 0.5000)"
    assert manifest["test"]["auc"] > 0.9
    assert 'The positive class is "yes".' in done.stdout

    program, *arguments = shlex.split(command)
    assert program == "keirin" and len(keirin(*arguments).stdout.splitlines()) == 1 + 600
    assert not any((home / "fits").iterdir())


def test_json_is_the_job_as_the_api_returns_it(server, trained):
    assert trained.job == server.client.get(trained.job)
    assert (trained.job["status"], trained.job["task"]) == ("succeeded", "multiclass")


def test_the_score_on_a_test_file_is_what_evaluate_gives_for_that_file(fit, folder):
    samples.csv_file(folder, name="held-out.csv", n_rows=77, seed=1)
    done = fit("--test", "held-out.csv", "--json")
    assert "77 to test" in done.stderr
    evaluated = json.loads(invoke("evaluate", "model", "held-out.csv", "--json").stdout)
    assert json.loads(done.stdout)["winner"]["test"] == pytest.approx(evaluated["metrics"])


def test_flags_override_a_yaml_spec(fit, folder, server):
    (folder / "spec.yaml").write_text(
        "metric: auc\nseed: 1\nrace: {max_epochs: 2}\ndefinitions:\n  - {name: mine, training: {lr: 1e-2}}\n"
    )
    options = ["--metric", "f1", "--seed", 7, "--positive", "no", "--target", "label", "--drop", "width"]
    done = fit(*options, "--workers", 3, "--json", spec="spec.yaml")
    job = json.loads(done.stdout)
    assert (job["winner"]["name"], job["epochs_trained"]) == ("mine", 2)
    assert (job["metric"], job["spec"]["seed"], job["spec"]["positive"]) == ("f1", 7, "no")
    assert 'Dropped: "width".' in done.stderr and "the last column" not in done.stderr
    assert f"Job {job['id']} runs on {server.url}. --workers has no effect there." in done.stderr


def test_time_ends_a_race_that_would_go_on(server, folder, endless_spec):
    """In a process of its own, since the time counts from the interpreter's start."""
    done = keirin("fit", "binary.csv", "--spec", "endless.json", "--time", "1s", "--json", env=server.env)
    job = json.loads(done.stdout)
    assert (job["status"], job["reproducible"], job["spec"]["time"]) == ("succeeded", False, 1)
    assert (folder / "model/manifest.json").exists()


def test_stop_at_ends_the_race_once_it_is_reached(fit, endless_spec):
    done = fit("--stop-at", 0.9, "--json", spec="endless.json")
    job = json.loads(done.stdout)
    assert job["stop_at_reached"] and job["winner"]["validation"]["auc"] >= 0.9
    assert "never-learns: cancelled, learns reached stop_at first" in done.stderr


def test_a_missed_stop_at_is_a_warning_and_the_best_wins(fit):
    done = fit("--stop-at", 1)
    assert "Warning: No definition reached stop_at 1" in done.stderr and done.stdout.startswith("Winner: ")


def test_piped_data_is_read_and_not_offered_for_predicting(server, folder):
    done = keirin("fit", "/dev/stdin", "--spec", "spec.json", env=server.env, input=(folder / "binary.csv").read_text())
    assert "600 rows" in done.stderr and done.stdout.endswith("keirin predict model DATA\n")


def test_out_replaces_an_earlier_model_and_keeps_what_was_put_beside_it(fit, folder, server, trained):
    earlier = server.client.download(trained.job, folder / "best")
    (earlier / "notes.txt").write_text("mine")
    fit("--out", "best")
    assert json.loads(contents(earlier)["manifest.json"])["task"] == "binary"
    assert contents(earlier)["notes.txt"] == b"mine"
    assert contents(earlier)["report.csv"].startswith(b"rank,name,")
    assert {path.name for path in folder.iterdir()} == {"best", "binary.csv", "spec.json"}


def test_if_every_definition_fails_it_exits_1_and_an_earlier_model_stays(folder, home, server, trained):
    earlier = contents(server.client.download(trained.job, "model"))
    doomed = [samples.definition(name, optimizer="sgd", lr=1e30) for name in ("a", "b")]
    (folder / "spec.json").write_text(json.dumps({"definitions": doomed}))
    done = keirin("fit", "binary.csv", "--spec", "spec.json", "--workers", 1, "--json", code=1)
    error = done.stderr.splitlines()[-1]
    assert error.startswith("Error: The job failed. All 2 definitions failed")
    assert "2 × diverged in epoch 1" in error
    assert json.loads(done.stdout)["status"] == "failed"
    assert contents("model") == earlier and not any((home / "fits").iterdir())


@pytest.mark.parametrize(("options", "n_folds"), [((), 1), (("--ensemble",), 5), (("--no-refit",), 5)])
def test_a_table_of_middling_length_gets_folds_only_where_they_count_for_more(fit, folder, server, options, n_folds):
    samples.csv_file(folder, n_rows=6000)
    (folder / "spec.json").write_text(json.dumps(samples.small_spec(1, max_epochs=1)))
    job = json.loads(fit("--json", *options).stdout)
    assert server.client.get(job["dataset"])["parts"]["folds"] == n_folds
