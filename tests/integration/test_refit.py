"""Once it is scored, a table's model trains again on all rows."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import select

from keirin.data.reading import read_table
from keirin.model.predictor import Predictor
from keirin.runtime.broker import FINALIZE_JOB, REFIT_CHUNK
from keirin.store.leases import MOST_CRASHES
from keirin.store.tables import JobRow, RefitRow
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.packing import ensembles
from keirin_worker.scheduler import refit
from keirin_worker.tasks import finalize
from tests.support import samples

MEMORY = {"name": "memory", "family": "trees", "params": {"leaves": 256, "min_rows_per_leaf": 1, "learning_rate": 1}}
TWO = {"definitions": [samples.definition("net"), samples.one_of_each_family()[-1]], "race": {"max_epochs": 3}}
MIXED = TWO | {"ensemble": True, "race": {"max_epochs": 3, "policy": "none"}}


def share_known_by_heart(stack, job, rows, tmp_path):
    rows.to_csv(tmp_path / "rows.csv", index=False)
    predicted = Predictor(stack.bundle(job)).predict(read_table(tmp_path / "rows.csv"))
    return np.mean(np.abs(predicted - rows["label"]) < 0.05)


def noise(n_rows, seed):
    return pd.DataFrame(np.random.RandomState(seed).normal(size=(n_rows, 3)), columns=["a", "b", "label"])


def test_the_model_learns_the_held_back_rows_and_keeps_the_scores_from_before(stack, tmp_path):
    dataset, spec = stack.dataset(rows := noise(100, 0)), {"definitions": [MEMORY], "race": {"max_epochs": 1}}
    with_refit, without = stack.race_on(dataset, **spec), stack.race_on(dataset, **spec, refit=False)
    assert share_known_by_heart(stack, with_refit, rows, tmp_path) > 0.95
    assert share_known_by_heart(stack, without, rows, tmp_path) < 0.7
    assert with_refit["winner"] == without["winner"] | {"refit_rows": 100, "test_is_before_refit": True}
    assert stack.get(f"/v1/models/{with_refit['model']}")["refit_rows"] == 100
    assert stack.events(with_refit, "job.refit") == [{"rows": 100}]
    assert without["winner"]["refit_rows"] is None


def test_a_test_file_and_rows_without_a_label_are_never_trained_on(stack, tmp_path):
    rows, test = noise(100, 0), noise(60, 1)
    rows.loc[:9, "label"] = None
    job = stack.race({"definitions": [MEMORY], "race": {"max_epochs": 1}}, rows, test=test)
    assert (job["winner"]["refit_rows"], job["winner"]["test_is_before_refit"]) == (90, False)
    assert share_known_by_heart(stack, job, rows[10:], tmp_path) > 0.95
    assert share_known_by_heart(stack, job, test, tmp_path) < 0.2


def test_rows_of_no_weight_stay_out(stack, tmp_path):
    rows = noise(120, 0).assign(counts=np.arange(120) % 2)
    job = stack.race({"definitions": [MEMORY], "race": {"max_epochs": 1}}, rows, label="label", weight="counts")
    assert share_known_by_heart(stack, job, rows[1::2], tmp_path) > 0.9
    assert share_known_by_heart(stack, job, rows[::2], tmp_path) < 0.2


def test_neither_the_chunks_nor_their_order_nor_lost_blobs_change_the_model(stack, monkeypatch):
    dataset = stack.dataset(folds=2)
    plain = stack.race_on(dataset, **MIXED)
    assert len(plain["winner"]["members"]) == 2
    assert len(stack.bundle(plain).encoders()) == 4

    monkeypatch.setattr(refit, "_CHUNK_SECONDS", 1e-9)
    location = stack.start(dataset, **MIXED)
    for turn in itertools.takewhile(lambda _: stack.messages, itertools.count()):
        stack.deliver(*(message := stack.messages.pop()))
        if message[0] == REFIT_CHUNK and turn % 3 == 0:
            stack.deliver(*message)
            with stack.store.read() as tx:
                for row in tx.scalars(select(RefitRow)):
                    for key in filter(None, (row.checkpoint, row.weights)):
                        stack.store.blobs.delete(key)
    assert stack.files(stack.get(location)) == stack.files(plain)


def test_it_pauses_and_resumes_and_the_model_is_not_served_meanwhile(stack):
    location = stack.submit(MIXED, folds=2)
    stack.deliver(REFIT_CHUNK, stack.take(REFIT_CHUNK))
    stack.http.post(f"{location}/pause")
    stack.run()
    (model,) = stack.get("/v1/models")["items"]
    assert (stack.get(location)["status"], model["status"], "test" in model) == ("paused", "packing", False)
    assert stack.http.get(f"/v1/models/{model['id']}/download").status_code == 409
    stack.http.post(f"{location}/resume")
    stack.run()
    assert stack.get(location)["winner"]["refit_rows"] == 600


@pytest.mark.parametrize("ending", ["finish", "cancel", "delete"])
def test_it_leaves_no_blob_behind(stack, ending):
    dataset = stack.dataset(folds=2)
    before, location = stack.blobs(), stack.start(dataset, **TWO)
    stack.deliver(REFIT_CHUNK, stack.take(REFIT_CHUNK))
    if ending == "finish":
        stack.run()
        stack.http.delete(f"/v1/models/{stack.get(location)['model']}")
    elif ending == "cancel":
        stack.http.post(f"{location}/cancel")
    assert stack.http.delete(location).status_code == 204
    stack.run()
    assert stack.blobs() == before


def test_if_it_diverges_the_scored_model_wins_with_a_warning(stack, monkeypatch):
    dataset = stack.dataset()
    scored, location = (
        stack.race_on(dataset, **samples.small_spec(1), refit=False),
        stack.start(dataset, **samples.small_spec(1)),
    )
    task_id = stack.take(REFIT_CHUNK)
    monkeypatch.setattr(FoldedLearner, "_train", lambda learner, _: (np.nan, learner.observed))
    stack.deliver(REFIT_CHUNK, task_id)
    job = stack.get(location)
    assert stack.files(job) == stack.files(scored)
    assert stack.warnings(job) == [
        "The model was not trained again on all rows, since net-0 failed: it diverged in epoch 1."
    ]


@pytest.mark.parametrize(("n_chunks", "n_encoders", "refit_rows"), [(1, 2, None), (3, 1, 600), (5, 2, 600)])
def test_when_the_time_is_up_the_model_has_as_many_copies_as_every_member_has(stack, n_chunks, n_encoders, refit_rows):
    location = stack.submit(MIXED | {"time": 1000}, folds=2)
    for _ in range(n_chunks - 1):
        stack.deliver(REFIT_CHUNK, stack.take(REFIT_CHUNK))
    last = stack.take(REFIT_CHUNK)
    with stack.store.write() as tx:
        tx.scalars(select(JobRow)).one().seconds += 1000
    stack.deliver(REFIT_CHUNK, last)
    stack.deliver(FINALIZE_JOB, stack.take(FINALIZE_JOB))
    job = stack.get(location)
    assert (len(stack.bundle(job).encoders()), job["winner"]["refit_rows"]) == (n_encoders, refit_rows)
    assert any("the time did not suffice" in warning for warning in stack.warnings(job)) == (refit_rows is None)


def test_what_was_measured_against_a_limit_is_what_the_user_gets(stack):
    job = stack.race(samples.small_spec(1) | {"limits": {"parameters": 10_000}})
    assert (job["spec"]["refit"], job["winner"]["refit_rows"]) == (False, None)


@pytest.mark.parametrize(
    ("costs", "chosen"),
    [([0.3, 0.3, 0.3], {0, 1}), ([0.6, 0.6, 0.3], {0, 2}), ([0.9, 0.9, 0.9], {0}), ([2, 2, 2], {0, 1})],
)
def test_an_ensemble_takes_only_members_that_there_is_time_to_refit(costs, chosen):
    predictions = [np.array([1.0, 0.0]), np.array([-1.1, 0.0]), np.array([-1.0, 0.8])]
    assert set(ensembles.select(predictions, lambda mix: -np.square(mix).sum(), costs)) == chosen


def test_if_all_rows_cannot_be_encoded_the_scored_model_wins_with_a_warning(stack, monkeypatch):
    def out_of_memory(*_):
        raise MemoryError

    monkeypatch.setattr(finalize, "put_all_rows", out_of_memory)
    location = stack.start(stack.dataset(), **samples.small_spec(1))
    task_id = stack.take(FINALIZE_JOB)
    for _ in range(MOST_CRASHES):
        stack.deliver(FINALIZE_JOB, task_id)
    job = stack.get(location)
    assert (job["status"], job["winner"]["refit_rows"]) == ("succeeded", None)
    assert "its worker kept crashing" in stack.warnings(job)[-1]


@pytest.mark.parametrize(("last", "rows"), [({"evaluators": [{"runtime": "torch"}]}, None), ({"from_report": {}}, 600)])
def test_only_the_last_stage_is_refit_and_not_if_it_measures(stack, last, rows):
    job = stack.race({"stages": [samples.small_spec(1), last]})
    assert job["winner"]["refit_rows"] == rows
    assert stack.get(f"/v1/jobs/{job['children'][0]}")["winner"]["refit_rows"] is None
