"""The rules of a race, through the API and the five tasks."""

from dataclasses import replace

import pytest
from sqlalchemy import update

from keirin.runtime.broker import FINALIZE_JOB, TRAIN_CHUNK
from keirin.store.tables import JobRow
from keirin_worker.chunks.family_trainer import FamilyTrainer
from keirin_worker.runtime import sweeper
from tests.support.samples import definition, frame, small_spec, varied_definitions


def statuses(stack, job):
    return {name: d["status"] for name, d in stack.definitions(job).items()}


@pytest.mark.parametrize(("task", "metric"), [("binary", "auc"), ("multiclass", "accuracy"), ("regression", "rmse")])
def test_the_winner_beats_the_baseline_with_the_weights_of_its_best_epoch(stack, task, metric):
    job = stack.race(small_spec(max_epochs=9), frame(task))
    assert (job["status"], job["task"], job["metric"], job["reproducible"]) == ("succeeded", task, metric, True)
    winner, best = job["winner"], min if metric == "rmse" else max
    curve = stack.definitions(job)[winner["name"]]["curve"]
    by_log_loss = sorted(curve, key=lambda epoch: epoch["validation"].get("log_loss", 0))  # which breaks a tie
    best_epoch = best(by_log_loss, key=lambda epoch: epoch["validation"][metric])
    assert winner["members"] == [{"name": winner["name"], "epoch": best_epoch["epoch"], "weight": 1.0}]
    assert winner["validation"][metric] == best_epoch["validation"][metric]
    assert winner["validation"].get("log_loss", 0) <= best_epoch["validation"].get("log_loss", 0) + 1e-6  # calibrated
    assert best(winner["test"][metric], winner["baseline"][metric]) == winner["test"][metric]
    assert [epoch["epoch"] for epoch in curve] == list(range(1, 10))
    assert job["epochs_trained"] == 9 + 1 + 1


def test_each_definition_ends_in_its_own_way_and_says_why(stack):
    unbuildable = definition("huge", widths=[60_000_000])
    job = stack.race({"definitions": [*varied_definitions(), unbuildable], "race": {"policy": "none", "max_epochs": 8}})
    ends = {name: (d["status"], d["reason"]) for name, d in stack.definitions(job).items()}
    assert job["status"] == "succeeded"
    assert ends["adam"] == ("completed", "trained to its last epoch, 8")
    assert ends["brief"] == ("completed", "trained to its last epoch, 2")
    assert ends["impatient"][0] == "completed" and ends["impatient"][1].startswith("stopped improving after epoch")
    assert ends["diverges"] == ("failed", "diverged in epoch 1: the loss is NaN or infinite; try a lower lr")
    assert ends["huge"][0] == "failed" and ends["huge"][1].startswith("could not be built: it has ")


def test_the_job_fails_and_says_why_if_every_definition_does(stack):
    job = stack.race({"definitions": [definition(name, optimizer="sgd", lr=1e30) for name in "ab"]})
    assert (job["status"], job["model"], job["winner"]) == ("failed", None, None)
    assert job["error"].startswith("All 2 definitions failed: 2 × diverged in epoch 1")


def test_the_first_to_reach_stop_at_wins_there_and_its_rivals_are_cancelled(stack):
    definitions = [definition("slow", lr=1e-5), definition("quick"), definition("slower", lr=1e-6)]
    race = {"policy": "none", "max_epochs": 50, "stop_at": 0.9, "epochs_per_chunk": 7}
    job = stack.race({"definitions": definitions, "race": race})
    assert (job["winner"]["name"], job["stop_at_reached"]) == ("quick", True)
    assert statuses(stack, job) == {"slow": "cancelled", "quick": "completed", "slower": "cancelled"}
    scores = [epoch["validation"]["auc"] for epoch in stack.definitions(job)["quick"]["curve"]]
    assert scores[-1] >= 0.9 and all(score < 0.9 for score in scores[:-1])


def test_stop_at_on_an_error_is_reached_from_above(api):
    job = api.race(small_spec(1, max_epochs=50, stop_at=60), frame("regression"))
    assert job["stop_at_reached"] and job["winner"]["validation"]["rmse"] <= 60 and job["epochs_trained"] < 50


@pytest.mark.parametrize(("required", "status"), [(False, "succeeded"), (True, "failed")])
def test_missing_stop_at_fails_the_job_only_if_it_is_required(api, required, status):
    job = api.race(small_spec(stop_at=1.0, require_stop_at=required))
    assert (job["status"], job["stop_at_reached"]) == (status, False)
    assert ("No definition reached stop_at 1" in (job["error"] or "")) == required


def test_at_the_deadline_the_best_so_far_is_packed(stack):
    path = stack.submit(small_spec(policy="none", max_epochs=1000, epochs_per_chunk=1) | {"time": 500})
    stack.run(until=lambda: stack.get(path)["epochs_trained"] >= 5)
    stack.messages.clear()
    with stack.store.write() as tx:
        tx.execute(update(JobRow).values(seconds=500, schedule_owed_at=None))
    sweeper.sweep(stack.store)
    stack.run()
    job = stack.get(path)
    assert (job["status"], job["epochs_trained"], job["reproducible"]) == ("succeeded", 5, False)
    assert "time" in job["reproducible_reason"]
    assert statuses(stack, path) == {"net-0": "completed", "net-1": "cancelled", "net-2": "cancelled"}


def test_a_deadline_before_the_first_epoch_still_gives_a_model(api):
    job = api.race(small_spec(1, max_epochs=1000, epochs_per_chunk=1000) | {"time": 1e-6})
    assert (job["status"], job["epochs_trained"]) == ("succeeded", 1)


def test_the_clock_stands_until_a_worker_comes_and_during_a_pause(stack):
    path = stack.submit(small_spec())
    chunk = stack.take(TRAIN_CHUNK)
    assert (stack.get(path)["status"], stack.get(path)["seconds"]) == ("queued", 0)
    stack.deliver(TRAIN_CHUNK, chunk)
    paused = stack.http.post(f"{path}/pause").json
    stack.run()
    assert stack.get(path)["seconds"] == paused["seconds"] > 0


def test_a_pause_stops_training_and_changes_nothing_else(stack):
    undisturbed = stack.submit()
    stack.run()
    path = stack.submit()
    stack.run(until=lambda: stack.get(path)["epochs_trained"] >= 2)
    assert stack.http.post(f"{path}/pause").json["status"] == "paused"
    sweeper.sweep(stack.store)
    stack.run()
    assert stack.get(path)["epochs_trained"] == 2
    assert "training" not in statuses(stack, path).values()
    assert stack.http.post(f"{path}/resume").json["status"] == "running"
    stack.run()
    assert stack.outcome(path) == stack.outcome(undisturbed)
    assert stack.http.post(f"{path}/pause").status_code == 409


def test_a_cancelled_job_trains_no_more_and_its_best_so_far_can_be_packed(stack):
    path = stack.submit(small_spec(policy="none"))
    stack.run(until=lambda: stack.get(path)["epochs_trained"] >= 2)
    assert stack.http.post(f"{path}/cancel").json["status"] == "cancelled"
    model = stack.http.post(f"{path}/models").headers["Location"]
    stack.run()
    assert (stack.get(path)["epochs_trained"], stack.get(path)["model"]) == (2, None)
    assert set(statuses(stack, path).values()) == {"cancelled"}
    assert (stack.get(model)["status"], stack.get(model)["members"][0]["name"]) == ("ready", "net-0")
    assert stack.http.post(f"{path}/resume").status_code == 409


def test_a_model_packed_mid_race_has_the_weights_of_that_moment(stack):
    path = stack.submit(small_spec(1, max_epochs=5, epochs_per_chunk=1))
    stack.run(until=lambda: stack.get(path)["epochs_trained"] >= 1)
    model = stack.http.post(f"{path}/models", json={"definition": "net-0"}).headers["Location"]
    packing = stack.take(FINALIZE_JOB)
    stack.run()
    stack.deliver(FINALIZE_JOB, packing)
    assert stack.get(model)["members"][0]["epoch"] == 1 < stack.get(path)["winner"]["members"][0]["epoch"]


def test_a_finished_job_keeps_only_its_model_and_its_best_weights(stack):
    dataset = stack.dataset()["id"]
    of_dataset = stack.blobs()
    path = stack.http.post("/v1/jobs", json={"dataset": dataset, **small_spec(5), "keep": 2}).headers["Location"]
    stack.run()
    assert len(stack.blobs() - of_dataset) == 3 + 2  # the model, its insights and predictions, and two weights
    assert [d["kept"] for d in stack.definitions(path).values()] == [True, True, False, False, False]
    assert stack.http.post(f"{path}/models", json={"definition": "net-4"}).status_code == 409
    for resource in (f"/v1/models/{stack.get(path)['model']}", path, f"/v1/datasets/{dataset}"):
        assert stack.http.delete(resource).status_code == 204
        assert stack.http.get(resource).status_code == 404
    assert stack.blobs() == set()


def test_jobs_take_turns_however_many_chunks_one_of_them_has(stack):
    large = stack.submit(small_spec(40, policy="none"))
    stack.run(until=lambda: stack.get(large)["epochs_trained"] >= 1)
    small = stack.submit(small_spec(1))
    stack.run(until=lambda: stack.get(small)["epochs_trained"] >= 1)
    assert stack.get(large)["epochs_trained"] <= 8


def test_a_chunk_is_about_a_second_once_an_epoch_is_timed_and_ends_at_a_rung(stack, monkeypatch):
    train = FamilyTrainer.train
    monkeypatch.setattr(FamilyTrainer, "train", lambda *arguments: replace(train(*arguments), seconds=0.25))
    definitions = [definition(name) for name in ("a", "b")]
    job = stack.race({"definitions": definitions, "race": {"min_epochs": 5, "max_epochs": 14}})
    stops = [done["to_epoch"] for done in stack.events(job, "chunk.done")]
    assert sorted(stops) == [1, 1, 5, 5, 9, 13, 14]


@pytest.mark.parametrize(
    ("spec", "race", "next_task"),
    [
        ({}, {}, "train_chunk"),
        ({}, {"min_epochs": 1}, "schedule_job"),
        ({}, {"stop_at": 1.0, "policy": "none"}, "schedule_job"),
        ({}, {"policy": "asha"}, "schedule_job"),
        ({"time": 600}, {}, "schedule_job"),
    ],
)
def test_the_scheduler_is_woken_only_if_it_may_have_something_to_decide(stack, spec, race, next_task):
    race = {"min_epochs": 3, "max_epochs": 5, "epochs_per_chunk": 1, **race}
    stack.submit({"definitions": [definition(name, lr=1e-6) for name in "ab"], "race": race, **spec})
    first = stack.take("train_chunk")
    assert stack.take("train_chunk") and not stack.messages
    stack.deliver("train_chunk", first)
    assert [task for task, _ in stack.messages] == [next_task]
