"""`shards: N` spreads an epoch over separate chunks, and gives one result however they are run."""

from random import Random

import pandas as pd
import pytest
from sqlalchemy import select

from keirin.runtime.broker import TRAIN_CHUNK
from keirin.store.tables import ReplicaRow, TaskRow
from keirin_worker.runtime import sweeper
from keirin_worker.runtime.lease import Lease
from tests.support.samples import ROOT, definition

NOISY = {"widths": [24], "dropout": 0.2, "batch_norm": True}
SPEC = {
    "definitions": [definition("three", shards=3) | {"params": NOISY}, definition("whole", lr=1e-4)],
    "race": {"policy": "none", "max_epochs": 3},
}


def replicas(stack):
    with stack.store.read() as tx:
        return tx.scalars(select(ReplicaRow.checkpoint)).all()


@pytest.fixture
def expected(stack):
    path = stack.submit(SPEC)
    stack.run()
    return stack.outcome(path)


def test_each_shard_is_a_chunk_of_its_own(stack, expected):
    with stack.store.read() as tx:
        captions = tx.scalars(select(TaskRow.caption).where(TaskRow.position == 0).order_by(TaskRow.id)).all()
    parts = ["shard 1 of 3", "shard 2 of 3", "shard 3 of 3", "averaging"]
    assert [c.partition(", ")[2] for c in captions] == [f"three, epoch {e}, {p}" for e in (1, 2, 3) for p in parts]
    assert (expected[0]["name"], expected[1], replicas(stack)) == ("three", 6, [])


def test_disorder_pauses_and_lost_blobs_change_nothing(stack, expected):
    of_one_race, random, path = len(stack.blobs()), Random(1), stack.submit(SPEC)
    while stack.get(path)["status"] != "succeeded":
        if not stack.messages:
            sweeper.sweep(stack.store)
        message = stack.messages.pop(random.randrange(len(stack.messages)))
        stack.deliver(*message)
        if (fate := random.random()) < 0.2:
            stack.http.post(f"{path}/pause")
            stack.http.post(f"{path}/resume")
        elif fate < 0.4 and (keys := replicas(stack)):
            stack.store.blobs.delete(keys[0])
        elif fate < 0.6:
            stack.messages.append(message)
    assert stack.outcome(path) == expected
    assert len(stack.blobs()) == 2 * of_one_race


def test_a_shard_that_diverges_ends_its_siblings_and_nobody_else(stack):
    wild = definition("wild", shards=3, optimizer="sgd", lr=1e30)
    path = stack.submit(SPEC | {"definitions": [wild, definition("tame")]})
    sibling = Lease.claim(stack.new_slot("second"), stack.take(TRAIN_CHUNK))
    stack.run()
    with stack.store.read() as tx:
        assert tx.get(TaskRow, sibling.task.id) is None
    assert stack.definitions(path)["wild"]["reason"].startswith("diverged in epoch 1")
    assert stack.get(path)["winner"]["name"] == "tame"


@pytest.mark.parametrize("method", ["cancel", "delete"])
def test_ending_a_job_between_shards_leaves_no_replica(stack, method):
    path = stack.submit(SPEC)
    stack.run(until=lambda: replicas(stack))
    (key,) = replicas(stack)
    response = stack.http.delete(path) if method == "delete" else stack.http.post(f"{path}/cancel")
    assert response.status_code < 300
    assert (replicas(stack), key in stack.blobs()) == ([], False)


def test_two_shards_learn_adult_as_well_as_one(api):
    adult = pd.read_csv(ROOT / "examples" / "adult.csv.gz")
    net = {"name": "net", "params": {"widths": [64, 64], "batch_norm": True}}
    one, two = (
        api.race({"definitions": [net | {"training": {"lr": 0.003, "shards": n}}], "race": {"max_epochs": 8}}, adult)
        for n in (1, 2)
    )
    print("test AUC:", one["winner"]["test"]["auc"], two["winner"]["test"]["auc"])
    assert one["winner"]["test"]["auc"] > 0.9
    assert two["winner"]["test"]["auc"] == pytest.approx(one["winner"]["test"]["auc"], abs=0.005)
