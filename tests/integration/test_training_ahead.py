"""Spare slots train folds side by side, and likely survivors past their rung. No result may show it."""

from random import Random

import pytest
from sqlalchemy import select

from keirin.runtime.broker import TRAIN_AHEAD
from keirin.store import workers
from keirin.store.tables import RecordingRow, TaskRow
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.runtime import sweeper
from keirin_worker.runtime.lease import Lease, LeaseLost
from keirin_worker.scheduler import spare_slots
from tests.support import samples
from tests.support.samples import definition

TREES = samples.one_of_each_family()[-1]
VARIED = [one for one in samples.varied_definitions() if one["name"] in ("noisy", "impatient", "slow", "diverges")]
SPEC = {"definitions": [*VARIED, TREES]}
PAIR = {
    "definitions": [definition("slow", lr=1e-5), definition("quick")],
    "race": {"max_epochs": 5, "min_epochs": 2, "epochs_per_chunk": 3},
    "refit": False,
}


@pytest.fixture(autouse=True)
def however_short(monkeypatch):
    monkeypatch.setattr(spare_slots, "_LEAST_SECONDS", 0)


def add_slots(stack, count):
    with stack.store.write() as tx:
        for number in range(count):
            workers.report(tx, f"train-{number}", seconds=600, queue="train", host="here", version="0")


def recordings(stack):
    with stack.store.read() as tx:
        return tx.scalars(select(RecordingRow.content)).all()


def captions(stack, path):
    with stack.store.read() as tx:
        of_job = select(TaskRow.caption).where(TaskRow.job_id == path.rpartition("/")[2], TaskRow.position >= 0)
        return [caption.partition(", ")[2] for caption in tx.scalars(of_job.order_by(TaskRow.id))]


def outcome(stack, path):
    job = stack.get(path)
    epochs = sorted(stack.events(job, "definition.epoch"), key=lambda event: (event["name"], event["epoch"]))
    return stack.outcome(path), epochs, job["reproducible"]


def on_one_slot(stack, spec, **form):
    path = stack.submit(spec, **form)
    stack.run()
    return outcome(stack, path)


def test_the_folds_of_the_last_survivor_are_trained_apart_and_only_once(api, monkeypatch):
    expected, trained, train_fold = on_one_slot(api, PAIR, folds=2), [], FoldedLearner._train_fold
    monkeypatch.setattr(FoldedLearner, "_train_fold", lambda *call: trained.append(call) or train_fold(*call))
    add_slots(api, 2)
    path = api.submit(PAIR, folds=2)
    api.run()
    assert captions(api, path)[-3:] == [f"quick, epochs 3-5{part}" for part in (", fold 1 of 2", ", fold 2 of 2", "")]
    assert len(trained) == 2 * (2 + 5)
    assert outcome(api, path) == expected


def test_one_that_is_pruned_while_it_trains_ahead_stays_as_it_was_at_its_rung(stack):
    expected = on_one_slot(stack, PAIR)
    add_slots(stack, 2)
    path = stack.submit(PAIR)
    lease = ahead_of_its_rival(stack)
    assert lease.task.caption.endswith("slow, epochs 3-5, past its rung")
    stack.run()
    assert outcome(stack, path) == expected
    with pytest.raises(LeaseLost), lease.commit():
        pass


def ahead_of_its_rival(stack):
    """Hold back the second definition's chunk until the first definition is being trained ahead."""
    held = []
    while (message := stack.messages.pop(0))[0] != TRAIN_AHEAD:
        with stack.store.read() as tx:
            task = tx.get(TaskRow, message[1])
        held.append(message) if task and task.position == 1 else stack.deliver(*message)
    stack.messages += held
    return Lease.claim(stack.new_slot("second"), message[1])


def test_a_crash_while_training_ahead_is_not_held_against_the_definition(api):
    spec = PAIR | {"definitions": PAIR["definitions"][::-1]}
    expected = on_one_slot(api, spec)
    add_slots(api, 2)
    path = api.submit(spec)
    ahead_of_its_rival(api)
    sweeper.reclaim_from(api.store, "second", "it died")
    assert recordings(api) == [None]
    api.run()
    assert outcome(api, path) == expected


def test_a_failure_in_one_fold_ends_the_definition_in_the_same_epoch(api, monkeypatch):
    train_fold = FoldedLearner._train_fold
    monkeypatch.setattr(FoldedLearner, "_train_fold", lambda *call: 1 / 0 if call[2] == 4 else train_fold(*call))
    expected = on_one_slot(api, PAIR, folds=2)
    add_slots(api, 2)
    path = api.submit(PAIR, folds=2)
    api.run()
    assert api.definitions(path)["quick"]["reason"].startswith("failed in epoch 4")
    assert "quick, epochs 3-5, fold 1 of 2" in captions(api, path)
    assert outcome(api, path) == expected


@pytest.mark.parametrize(("folds", "policy"), [(1, "margin"), (2, "halving")])
def test_disorder_pauses_and_lost_recordings_change_nothing(stack, folds, policy):
    rounds = {"margin": 0.2, "round_epochs": 2} if policy == "margin" else {"eta": 2}
    spec = SPEC | {"race": {"policy": policy, "max_epochs": 6, "epochs_per_chunk": 3, **rounds}}
    form = {"table": samples.frame("multiclass", n_rows=300), "folds": folds}
    expected, of_one_race = on_one_slot(stack, spec, **form), len(stack.blobs())
    add_slots(stack, 8)
    random, path, n_ahead = Random(1), stack.submit(spec, **form), 0
    while stack.get(path)["status"] != "succeeded":
        if not stack.messages:
            sweeper.sweep(stack.store)
        message = stack.messages.pop(random.randrange(len(stack.messages)))
        stack.deliver(*message)
        n_ahead += message[0] == TRAIN_AHEAD
        if (fate := random.random()) < 0.1:
            stack.http.post(f"{path}/pause")
            stack.http.post(f"{path}/resume")
        elif fate < 0.15 and any(keys := recordings(stack)):
            stack.store.blobs.delete(next(filter(None, keys)))
        elif fate < 0.3:
            stack.messages.append(message)
    assert n_ahead
    assert outcome(stack, path) == expected
    assert (recordings(stack), len(stack.blobs())) == ([], 2 * of_one_race)


@pytest.mark.parametrize("method", ["cancel", "delete"])
def test_ending_a_job_leaves_no_recording(stack, method):
    add_slots(stack, 2)
    path = stack.submit(PAIR, folds=2)
    stack.run(until=lambda: recordings(stack))
    (key,) = recordings(stack)
    response = stack.http.delete(path) if method == "delete" else stack.http.post(f"{path}/cancel")
    assert response.status_code < 300
    assert (recordings(stack), key in stack.blobs()) == ([], False)


def test_a_slot_that_another_job_needs_is_not_spare(api):
    add_slots(api, 2)
    dataset = api.dataset(folds=2)
    path, _ = api.start(dataset, **PAIR), api.start(dataset, **samples.small_spec(12, policy="none", max_epochs=1))
    api.run(until=lambda: api.get(path)["winner"])
    assert not any("fold" in caption for caption in captions(api, path))
