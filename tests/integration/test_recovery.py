"""What training can make again is made again, and what depends on the machine is said to."""

import errno
import sys
from functools import partial
from unittest.mock import Mock

import pytest
import torch
from sqlalchemy import select

from keirin.errors import InputError
from keirin.nets import devices
from keirin.runtime.broker import FINALIZE_JOB, SCHEDULE_JOB, TRAIN_CHUNK
from keirin.store.tables import DefinitionRow, JobRow
from keirin_worker.runtime import datasets, rank_pool, sweeper
from keirin_worker.runtime.errors import in_words
from keirin_worker.runtime.lease import Lease
from keirin_worker.scheduler import advance
from keirin_worker.scheduler.standings import standings_of
from tests.support.samples import definition, small_spec, varied_definitions

SPEC = {
    "definitions": [*varied_definitions()[:3], definition("sharded", shards=2)],
    "race": {"policy": "none", "max_epochs": 4, "epochs_per_chunk": 1},
}


def keys(stack, path, column):
    with stack.store.read() as tx:
        return tx.scalars(
            select(column).where(DefinitionRow.job_id == stack.get(path)["id"], column.is_not(None))
        ).all()


def outcome(stack, spec):
    return stack.outcome(f"/v1/jobs/{stack.race(spec)['id']}")


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(path.read_bytes()[:-9]), lambda path: path.unlink()])
def test_lost_checkpoints_and_weights_are_trained_again_and_no_epoch_counts_twice(api, home, damage):
    expected, path = outcome(api, SPEC), api.submit(SPEC)
    api.run(until=lambda: api.get(path)["epochs_trained"] >= 9)
    checkpoints = keys(api, path, DefinitionRow.checkpoint)
    assert len(checkpoints) == 4
    for key in checkpoints:
        damage(home / "blobs" / key)
    packing = api.take(FINALIZE_JOB)
    for key in keys(api, path, DefinitionRow.weights):
        damage(home / "blobs" / key)
    api.deliver(FINALIZE_JOB, packing)
    api.run()
    assert api.outcome(path) == expected


def test_a_scheduler_that_forgets_everything_decides_the_same(stack):
    spec = {"definitions": varied_definitions(), "race": {"max_epochs": 5}, "keep": 2}
    expected, path = outcome(stack, spec), stack.submit(spec)
    stack.run(until=standings_of.cache_clear)
    assert stack.outcome(path) == expected


def test_weights_that_can_never_be_kept_go_during_the_race(api):
    path, most = api.submit(small_spec(12, policy="none", max_epochs=1) | {"keep": 2}), 0
    while api.messages:
        api.deliver(*api.messages.pop(0))
        most = max(most, len(keys(api, path, DefinitionRow.weights)))
    assert most <= 5
    best_first = sorted(api.definitions(path).values(), key=lambda d: -d["score"])
    assert [d["kept"] for d in best_first] == [True] * 2 + [False] * 10


def test_a_new_job_gets_the_next_free_worker_whatever_is_queued(stack):
    huge = stack.submit(small_spec(30))
    stack.run(until=lambda: stack.get(huge)["epochs_trained"] == 2)
    in_broker = [message for message in stack.messages if message[0] == TRAIN_CHUNK]
    stack.messages[:] = [message for message in stack.messages if message not in in_broker]
    small = stack.submit(small_spec(1, max_epochs=3, epochs_per_chunk=1))
    while others := [message for message in stack.messages if message[0] != TRAIN_CHUNK]:
        stack.messages.remove(others[0])
        stack.deliver(*others[0])
    stack.messages[:0] = in_broker
    stack.run(until=lambda: stack.get(small)["epochs_trained"])
    assert (len(in_broker), stack.get(huge)["epochs_trained"]) == (2, 2)
    stack.run(until=lambda: stack.get(small)["status"] == "succeeded")
    assert stack.get(huge)["epochs_trained"] < 15


def memory_for(monkeypatch, n_rows):
    def limited(layer, *arguments):
        units = layer(*arguments)
        if len(units) > n_rows and units.shape[-1] == 99:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return units

    monkeypatch.setattr(torch.nn.functional, "linear", partial(limited, torch.nn.functional.linear))
    monkeypatch.setattr(torch, "addmm", partial(limited, torch.addmm))  # which the passes by hand call


def test_out_of_memory_splits_the_batch_and_learns_the_same(api, monkeypatch):
    spec = {
        "definitions": [definition("large", [99]), definition("small")],
        "race": {"max_epochs": 3, "policy": "none"},
        "precision": "fp32",
    }
    roomy = api.race(spec)
    memory_for(monkeypatch, 10)
    path = api.submit(spec)
    packing = api.take(FINALIZE_JOB)
    monkeypatch.undo()
    api.deliver(FINALIZE_JOB, packing)
    tight = api.get(path)
    curves = [[epoch["train_loss"] for epoch in api.definitions(job)["large"]["curve"]] for job in (roomy, tight)]
    assert curves[1] == pytest.approx(curves[0], abs=1e-5) and len(curves[1]) == 3
    assert (roomy["reproducible"], tight["reproducible_reason"]) == (True, "large ran out of memory")


def test_a_definition_that_fits_no_batch_fails_alone(api, monkeypatch):
    memory_for(monkeypatch, 1)
    job = api.race({"definitions": [definition("large", [99]), definition("small")], "race": {"max_epochs": 2}})
    assert api.definitions(job)["large"]["reason"] == "failed in epoch 1: out of memory"
    assert (job["winner"]["name"], job["reproducible"]) == ("small", False)


@pytest.mark.parametrize("has_bf16", [True, False])
def test_the_first_worker_settles_the_precision_and_other_hardware_is_owned_up_to(api, monkeypatch, has_bf16):
    monkeypatch.setattr(devices, "has_bf16", lambda _: has_bf16)
    plain, asked = api.race(), api.race(small_spec() | {"precision": "bf16"})
    assert plain["spec"]["precision"] == devices.best_precision(api.slot.device, "table")
    assert asked["winner"]["test"]["auc"] == pytest.approx(plain["winner"]["test"]["auc"], abs=0.02)
    path = api.submit()
    with monkeypatch.context() as patch:
        patch.setattr(devices, "kind_of", lambda _: "a GPU")
        patch.setattr(devices, "best_precision", lambda *_: "bf16")
        api.deliver(TRAIN_CHUNK, api.take(TRAIN_CHUNK))
    api.run()
    mixed = api.get(path)
    assert mixed["spec"]["precision"] == "bf16"
    assert (mixed["winner"] == asked["winner"]) == has_bf16  # a device without it goes on in fp32
    assert mixed["reproducible_reason"].startswith("it ran on both a GPU and ")


def test_packing_models_mid_race_does_not_hold_up_its_chunks(stack):
    path = stack.submit(small_spec(1, epochs_per_chunk=1))
    stack.deliver(TRAIN_CHUNK, stack.take(TRAIN_CHUNK))
    for _ in range(3):
        assert stack.http.post(f"{path}/models").status_code == 202
    stack.run()
    assert stack.get(path)["status"] == "succeeded"


def test_the_clock_runs_again_when_a_job_is_resumed_under_a_chunk(api):
    path = api.submit()
    Lease.claim(api.slot, api.take(TRAIN_CHUNK))
    for action in ("pause", "resume"):
        api.http.post(f"{path}/{action}")
    with api.store.read() as tx:
        assert tx.get_one(JobRow, api.get(path)["id"]).clock_started_at is not None


def test_asking_the_scheduler_again_keeps_the_lag_and_runs_the_policy_once(stack, monkeypatch):
    def pending_since():
        with stack.store.read() as tx:
            return tx.scalars(select(JobRow.schedule_owed_at)).one()

    stack.submit()
    stack.deliver(TRAIN_CHUNK, stack.take(TRAIN_CHUNK))
    first, rule = pending_since(), Mock(wraps=advance.rule)
    for _ in range(3):
        sweeper.sweep(stack.store)
    asked = [message for message in stack.messages if message[0] == SCHEDULE_JOB]
    assert (len(asked), pending_since()) == (4, first)
    monkeypatch.setattr(advance, "rule", rule)
    for message in asked:
        stack.deliver(*message)
    assert rule.call_count == 1


def test_jobs_that_take_turns_load_their_datasets_once_unless_they_do_not_fit(api, monkeypatch):
    def loads():
        with monkeypatch.context() as patch:
            patch.setattr(datasets.EncodedDataset, "open", load := Mock(wraps=datasets.EncodedDataset.open))
            for _ in range(3):
                api.submit(small_spec() | {"refit": False})
            api.run()
        return load.call_count

    assert loads() == 3
    monkeypatch.setattr(datasets, "_MOST_BYTES", 1)
    assert loads() > 9


@pytest.mark.parametrize("task", [TRAIN_CHUNK, FINALIZE_JOB])
def test_a_slot_whose_device_broke_ends_before_it_can_fail_anything(api, monkeypatch, task):
    api.submit()
    subject = api.take(task)
    monkeypatch.setattr(api.slot.datasets, "get", Mock(side_effect=RuntimeError("CUDA error: uncorrectable ECC")))
    monkeypatch.setattr(devices, "is_usable", lambda _: False)
    monkeypatch.setattr(devices.os, "_exit", sys.exit)
    with pytest.raises(SystemExit):
        api.deliver(task, subject)


def test_ranks_that_meet_a_full_disk_count_no_crash(api, monkeypatch):
    monkeypatch.setattr(
        rank_pool.RankPool, "_start", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device"))
    )
    path = api.submit({"definitions": [definition("net", devices=2)]})
    chunk = api.take(TRAIN_CHUNK)
    for _ in range(4):
        api.deliver(TRAIN_CHUNK, chunk)
    assert api.definitions(path)["net"]["status"] == "training"


def test_a_worker_with_too_few_devices_makes_the_job_irreproducible(api):
    api.slot.ranks = rank_pool.RankPool(torch.device("mps"), folder=None)
    job = api.race({"definitions": [definition("wide", devices=2), definition("net")], "race": {"max_epochs": 1}})
    assert api.definitions(job)["wide"]["reason"].endswith("it asks for 2 devices, and its worker has 1")
    assert job["reproducible_reason"] == "wide met a worker with too few devices"


def test_a_rank_that_runs_out_of_memory_makes_the_job_irreproducible(api, monkeypatch):
    told = InputError(in_words(MemoryError()))  # a rank's error reaches its slot as words
    monkeypatch.setattr(rank_pool.RankPool, "train_epoch", Mock(side_effect=told))
    job = api.race({"definitions": [definition("wide", devices=2), definition("net")], "race": {"max_epochs": 1}})
    assert api.definitions(job)["wide"]["reason"] == "failed in epoch 1: out of memory"
    assert job["reproducible_reason"] == "wide ran out of memory"
