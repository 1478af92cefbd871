"""A chunk counts once, whatever happens to its message or its worker."""

import errno
from random import Random

import pytest
from sqlalchemy import update

from keirin.runtime.broker import FINALIZE_JOB, PREPARE_DATASET, TRAIN_CHUNK
from keirin.statuses import TaskStatus
from keirin.store.tables import JobRow, TaskRow
from keirin_worker.runtime import sweeper
from keirin_worker.runtime.lease import Lease
from keirin_worker.tasks import train
from tests.support.samples import small_spec, varied_definitions


def let_leases_run_out(stack):
    with stack.store.write() as tx:
        tx.execute(update(TaskRow).where(TaskRow.status == TaskStatus.LEASED).values(leased_until=0))
    sweeper.sweep(stack.store)


def undisturbed(stack, spec=None):
    path = stack.submit(spec)
    stack.run()
    return stack.outcome(path)


@pytest.mark.parametrize("policy", ["halving", "margin", "none"])
def test_messages_that_are_shuffled_doubled_and_lost_change_nothing(stack, policy):
    spec = {"definitions": varied_definitions(), "race": {"policy": policy, "max_epochs": 5, "margin": 0.05}}
    expected = undisturbed(stack, spec)
    random, path = Random(0), stack.submit(spec)
    while stack.get(path)["status"] != "succeeded":
        if not stack.messages:
            sweeper.sweep(stack.store)
        message = stack.messages.pop(random.randrange(len(stack.messages)))
        if (fate := random.random()) > 0.2:
            stack.deliver(*message)
        if fate > 0.7:
            stack.messages.append(message)
    assert stack.outcome(path) == expected


def test_a_duplicate_delivery_gets_no_lease(stack):
    stack.submit()
    chunk = stack.take(TRAIN_CHUNK)
    assert Lease.claim(stack.slot, chunk) is not None
    assert Lease.claim(stack.new_slot("second"), chunk) is None


@pytest.mark.parametrize("rival_has_committed", [False, True])
def test_a_late_commit_from_an_expired_lease_is_ignored(stack, monkeypatch, rival_has_committed):
    expected, of_one_race = undisturbed(stack), len(stack.blobs())
    path = stack.submit()
    chunk, run_chunk = stack.take(TRAIN_CHUNK), train.run_chunk

    def freeze_after_training(*arguments, **options):
        monkeypatch.undo()
        outcome = run_chunk(*arguments, **options)
        let_leases_run_out(stack)
        if rival_has_committed:
            train.train_chunk(stack.new_slot("second"), chunk)
        else:
            Lease.claim(stack.new_slot("second"), chunk)
        return outcome

    monkeypatch.setattr(train, "run_chunk", freeze_after_training)
    stack.deliver(TRAIN_CHUNK, chunk)
    assert stack.get(path)["epochs_trained"] == int(rival_has_committed)
    let_leases_run_out(stack)
    stack.run()
    assert stack.outcome(path) == expected
    assert len(stack.blobs()) == 2 * of_one_race


@pytest.mark.parametrize("task", [PREPARE_DATASET, TRAIN_CHUNK, FINALIZE_JOB])
def test_a_task_whose_worker_died_is_done_by_another(stack, task):
    expected, path = undisturbed(stack), stack.submit()
    Lease.claim(stack.new_slot("doomed"), stack.take(task))
    stack.run()
    assert stack.get(path)["status"] != "succeeded"
    sweeper.reclaim_from(stack.store, "doomed", "it died")
    sweeper.sweep(stack.store)
    stack.run()
    assert stack.outcome(path) == expected


def test_a_chunk_that_kills_three_workers_fails_its_definition_alone(stack):
    path = stack.submit()
    chunk = stack.take(TRAIN_CHUNK)
    for _ in range(3):
        assert Lease.claim(stack.slot, chunk)
        let_leases_run_out(stack)
    stack.run()
    assert stack.definitions(path)["net-0"]["reason"] == "its worker stopped answering (3 times)"
    assert stack.get(path)["winner"]["name"] == "net-1"


def test_stopping_the_whole_stack_is_no_fault_of_a_chunk(stack):
    expected, path = undisturbed(stack), stack.submit()
    chunk = stack.take(TRAIN_CHUNK)
    for _ in range(5):
        assert Lease.claim(stack.slot, chunk)
        sweeper.take_over(stack.store)
    with stack.store.read() as tx:
        assert tx.get_one(JobRow, stack.get(path)["id"]).clock_started_at is None
    sweeper.sweep(stack.store)
    stack.run()
    assert stack.outcome(path) == expected


def test_a_full_disk_delays_the_race_and_fails_nothing(stack, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    expected, path = undisturbed(stack), stack.submit()
    chunk = stack.take(TRAIN_CHUNK)
    with monkeypatch.context() as patch:
        patch.setattr(stack.store.blobs, "put", full)
        for _ in range(5):
            stack.deliver(TRAIN_CHUNK, chunk)
    sweeper.sweep(stack.store)
    stack.run()
    assert stack.outcome(path) == expected
    assert stack.http.get(f"{path}/events").text.count("No space left on device") == 1


def test_the_sweeper_does_not_send_again_what_is_merely_waiting(stack):
    stack.submit(small_spec(9))
    stack.messages.insert(0, (TRAIN_CHUNK, stack.take(TRAIN_CHUNK)))
    stack.messages[:] = [message for message in stack.messages if message[0] == TRAIN_CHUNK]
    waiting = list(stack.messages)
    sweeper.sweep(stack.store)
    assert stack.messages == waiting


def test_deleting_a_job_under_a_chunk_leaves_nothing_behind(stack, monkeypatch):
    path = stack.submit()
    chunk, of_dataset, run_chunk = stack.take(TRAIN_CHUNK), stack.blobs(), train.run_chunk

    def delete_meanwhile(*arguments, **options):
        assert stack.http.delete(path).status_code == 204
        return run_chunk(*arguments, **options)

    monkeypatch.setattr(train, "run_chunk", delete_meanwhile)
    stack.deliver(TRAIN_CHUNK, chunk)
    stack.run()
    assert stack.blobs() == of_dataset
