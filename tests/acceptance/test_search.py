"""Every algorithm through the real queue, and what a search looks like from the command."""

import csv
import json

import psutil
import pytest

from keirin import registry
from tests.support import samples
from tests.support.commands import contents, descendants, invoke, started, up
from tests.support.waiting import until

SPECS = {name: samples.search_spec(name) for name in registry.samplers.names()}
SPECS["two-phase"] = samples.search_spec("evolution", filter="synflow", candidates=70, count=3) | {
    "limits": {"parameters": 250}
}


def submit_all(client):
    dataset = client.upload(samples.frame(), folds=1)
    return {name: client.submit(dataset, spec)["id"] for name, spec in SPECS.items()}


def outcomes(client, jobs, folder):
    return {
        name: (
            [d | {"seconds": None} for d in client.definitions(client.wait(job))],
            contents(client.download(job, folder / job)),
        )
        for name, job in jobs.items()
    }


def test_every_algorithm_gives_the_same_result_on_one_worker_and_on_three_after_kill_9(tmp_path):
    with up(tmp_path / "one", 1) as server:
        expected = outcomes(server.client, submit_all(server.client), tmp_path)
    with up(tmp_path / "three", 3) as server:
        jobs = submit_all(server.client)
        until(lambda: server.client.get(jobs["tpe"])["epochs_trained"] >= 5)
        processes = [*descendants(server.process), psutil.Process(server.process.pid)]
        for process in processes:
            process.suspend()
        for process in processes:
            process.kill()
        psutil.wait_procs(processes, timeout=2)
    with up(tmp_path / "three", 3) as server:
        assert any(server.client.get(job)["status"] == "running" for job in jobs.values())
        assert outcomes(server.client, jobs, tmp_path) == expected


def test_fit_follows_a_pipeline_for_each_label_and_a_device_evaluates_its_finalists(server, folder):
    stages = [
        samples.search_spec("random", count=4),
        {"evaluators": [{"runtime": "onnxruntime", "queue": "evaluate-board"}]},
    ]
    (folder / "many.json").write_text(
        json.dumps({"labels": ["label", "height"], "stages": stages, "objectives": ["size"]})
    )
    with started("worker", "--queues", "evaluate-board", env=server.env):
        done = invoke("fit", "binary.csv", "--spec", "many.json", "--folds", 1, env=server.env)
    assert 'For "height":' in done.stdout and "Pareto front" in done.stderr and "evaluate-board" in done.stderr
    for label in ("label", "height"):
        assert json.loads((folder / "model" / label / "manifest.json").read_text())["label"] == label
        best = next(csv.DictReader((folder / "model" / label / "report.csv").read_text().splitlines()))
        assert float(best["onnxruntime_on_evaluate-board_score"]) == pytest.approx(float(best["score"]), abs=1e-4)


def test_a_label_that_fails_does_not_cost_the_others_their_models(server, folder):
    (folder / "two.json").write_text(
        json.dumps({"labels": ["height", "label"], "metric": "auc", **samples.small_spec(1)})
    )
    done = invoke("fit", "binary.csv", "--spec", "two.json", "--folds", 1, env=server.env, code=1)
    assert 'The job for "height" failed' in done.stderr and "is in model/label" in done.stderr
    assert [path.name for path in (folder / "model").iterdir()] == ["label"]
