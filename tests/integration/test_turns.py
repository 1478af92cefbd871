"""Owners take turns at every queue, and none of it changes a result."""

import time
from contextlib import contextmanager
from dataclasses import replace

import pytest

from keirin.runtime.broker import PREPARE_DATASET, QUEUES, SCHEDULE_JOB, TRAIN_CHUNK
from keirin_worker.chunks.family_trainer import FamilyTrainer
from keirin_worker.runtime import turns
from keirin_worker.runtime.lease import Lease
from keirin_worker.tasks import prepare
from tests.support.samples import definition, small_spec

ONE_EPOCH = {**small_spec(1, max_epochs=1), "refit": False}


@contextmanager
def acting_as(stack, owner):
    own, stack.http = stack.http, stack.client_of(owner)
    try:
        yield
    finally:
        stack.http = own


def epochs(stack, paths):
    return [stack.get(path)["epochs_trained"] for path in paths]


def next_work(stack, queue):
    """What a slot does when the queue's first message comes."""
    with stack.turns[queue].in_place_of(*stack.messages.pop(0)) as (task, subject):
        stack.deliver(task, subject)
    return subject


def run(stack, until):
    """As if the other queues' slots were always quicker than the one that trains."""
    while not until():
        stack.messages.sort(key=lambda message: QUEUES[message[0]] == "train")
        next_work(stack, QUEUES[stack.messages[0][0]])


@pytest.fixture(autouse=True)
def turns_of_any_length_count_alike(monkeypatch):
    monkeypatch.setattr(turns, "_LONGEST_DEBT", 0)


def test_an_owners_job_does_not_wait_for_the_many_of_another(stack):
    dataset = stack.dataset()
    many = [stack.start(dataset, **small_spec(2, policy="none")) for _ in range(8)]
    run(stack, until=lambda: epochs(stack, many[:1]) == [1])
    with acting_as(stack, "bob"):
        path = stack.submit(ONE_EPOCH)
        run(stack, until=lambda: stack.get(path)["status"] == "succeeded")
    assert sum(epochs(stack, many)) == 2  # one before bob's chunk, and one between that and its packing


def test_owners_take_turns_at_being_prepared_and_scheduled(stack):
    ours = [stack.post_table().json["id"] for _ in range(3)]
    with acting_as(stack, "bob"):
        theirs = stack.post_table().json
        next_work(stack, "prepare"), next_work(stack, "prepare")
        assert stack.get(f"/v1/datasets/{theirs['id']}")["status"] == "ready"
    stack.run()
    assert {stack.get(f"/v1/datasets/{one}")["status"] for one in ours} == {"ready"}
    first, *_ = [stack.start({"id": ours[0]}, **ONE_EPOCH) for _ in range(3)]
    with acting_as(stack, "bob"):
        path = stack.start(theirs, **ONE_EPOCH)
    assert [f"/v1/jobs/{next_work(stack, 'schedule')}" for _ in range(2)] == [first, path]


def test_priority_orders_an_owners_own_jobs_and_no_others(stack):
    dataset, spec = stack.dataset(), small_spec(1, epochs_per_chunk=1)
    low, high = (stack.start(dataset, **spec, priority=priority) for priority in (-1, 5))
    with acting_as(stack, "bob"):
        path = stack.submit({**spec, "priority": -5})
        run(stack, until=lambda: epochs(stack, [path]) == [3])
    assert epochs(stack, [low, high]) == [0, 3]


def test_a_chunk_ends_with_its_epoch_once_another_owner_waits_and_the_result_is_the_same(api, monkeypatch):
    spec, train = small_spec(1, max_epochs=6, epochs_per_chunk=6, policy="none"), FamilyTrainer.train
    expected = api.outcome(f"/v1/jobs/{api.race(spec)['id']}")
    with acting_as(api, "bob"):
        theirs = api.dataset()
    path, are_shut_out = api.submit(spec), []

    def train_and_look(trainer, number):
        if number == 3 and len(are_shut_out) == 2:
            with acting_as(api, "bob"):
                api.deliver(SCHEDULE_JOB, api.start(theirs, **ONE_EPOCH).rpartition("/")[2])
        are_shut_out.append(api.slot.turns.look())
        return train(trainer, number)

    monkeypatch.setattr(FamilyTrainer, "train", train_and_look)
    monkeypatch.setattr(turns, "_TURN_SECONDS", 0)
    monkeypatch.setattr(turns, "_LONGEST_TURN", 0)
    api.run()
    assert are_shut_out[:3] == [False, False, True]
    assert api.events(api.get(path), "chunk.done")[0]["to_epoch"] == 3
    assert api.outcome(path) == expected


def test_a_relief_slot_takes_only_the_work_of_owners_who_have_no_slot(stack):
    stack.submit()
    assert Lease.claim(stack.slot, stack.take(TRAIN_CHUNK))
    stack.messages.clear()
    assert stack.slot.turns.next_shut_out() is None
    with acting_as(stack, "bob"):
        stack.submit()
    chunk = stack.take(TRAIN_CHUNK)
    assert stack.slot.turns.next_shut_out().id == chunk


def test_a_pause_gives_up_an_endless_epoch_after_the_grace_period(stack, monkeypatch):
    stack.store.settings = replace(stack.store.settings, grace_seconds=0.01)
    path, train = stack.submit({"definitions": [definition("endless", steps_per_epoch=2 * 10**9)]}), FamilyTrainer.train

    def pause_and_train(*arguments):
        stack.http.post(f"{path}/pause")
        return train(*arguments)

    monkeypatch.setattr(FamilyTrainer, "train", pause_and_train)
    stack.run()
    assert (stack.get(path)["status"], stack.definitions(path)["endless"]["status"]) == ("paused", "waiting")
    stack.http.post(f"{path}/resume")
    assert stack.take(TRAIN_CHUNK)


@pytest.mark.timeout(60)
def test_deleting_a_dataset_ends_its_preparation_wherever_that_is(api, monkeypatch):
    path = api.post_table().headers["Location"]

    def endless(*_):
        assert api.http.delete(path).status_code == 204
        while True:
            time.sleep(0.01)

    monkeypatch.setattr(prepare, "describe", endless)
    api.deliver(PREPARE_DATASET, api.take(PREPARE_DATASET))
    assert api.blobs() == set()
