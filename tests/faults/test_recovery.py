"""What is promised beyond an unchanged result: how work is accepted, handed back, given up and cleared away."""

import os
import shutil
import time
from random import Random

import pytest

from keirin.runtime.broker import (
    CODE_CHUNK,
    COMPUTE_FEATURES,
    EVALUATE_FINALIST,
    PREDICT_BULK,
    QUEUES,
    SCREEN_CANDIDATES,
    TRAIN_AHEAD,
)
from tests.faults import faults
from tests.faults.cluster import CONTROL_QUEUES
from tests.faults.doubling import doubled
from tests.faults.race import Race, upload
from tests.support import samples
from tests.support.waiting import until

_NEVER = 3600  # seconds, so that no lease running out can be what a test sees


@pytest.fixture
def sole_chunk(cluster, start_race):
    """Start a race whose only waking train worker has these settings, and is held in the first of 4 epochs."""

    def start(**settings):
        for service in cluster.trainers():
            service.freeze()
        worker = cluster.add_worker("train-sole", lease_seconds=_NEVER, **settings)
        race = start_race(epochs_per_chunk=4)
        return race, worker, until(lambda: race.lease_of(worker))

    return start


def finish_with_the_others(race):
    for name in ("train-a", "train-b"):
        race.cluster.services[name].wake()
    return race.finish()


def test_sigterm_commits_the_epoch_under_way(cluster, sole_chunk, undisturbed):
    race, worker, chunk = sole_chunk(grace_seconds=_NEVER)
    worker.process.terminate()
    until(lambda: "stopping" in worker.log())
    cluster.gate.open()
    assert worker.exit_code() == 0
    assert (race.task(chunk).status, race.task(chunk).crashes) == ("done", 0)
    assert (chunk.to_epoch, race.row().epochs_trained) == (4, 1)
    assert finish_with_the_others(race) == undisturbed


def test_sigterm_hands_back_a_chunk_that_outlasts_the_grace_period(cluster, sole_chunk, undisturbed):
    race, worker, chunk = sole_chunk(grace_seconds=0.5)
    worker.process.terminate()
    assert worker.exit_code() == 0
    assert (race.task(chunk).status, race.task(chunk).crashes) == ("owed", 0)
    assert chunk.worker not in {slot["name"] for slot in cluster.http.get("/v1/workers").json()["items"]}
    assert finish_with_the_others(race) == undisturbed


def test_a_hung_chunk_is_killed_and_tried_again(cluster, sole_chunk, undisturbed):
    race, worker, chunk = sole_chunk(stall_seconds=2)
    until(lambda: race.task(chunk).crashes == 1)
    assert "it hung, making no progress for 2 s" in worker.log()
    worker.process.terminate()  # on a busy machine, an honest step could outlast its patience
    assert finish_with_the_others(race) == undisturbed


def test_losing_the_database_in_a_commit_is_no_crash_of_the_chunk(cluster, sole_chunk, undisturbed):
    race, worker, chunk = sole_chunk()
    connection = cluster.connect()
    connection.execute("BEGIN; LOCK TABLE epochs")
    race.run_until(lambda: faults.waits_for_lock(race, worker))
    cluster.postgres.kill()
    connection.close()
    until(lambda: "cannot renew the lease" in worker.log())
    cluster.postgres.start()
    until(lambda: race.task(chunk).fence > chunk.fence or race.task(chunk).status == "owed")
    assert race.task(chunk).crashes == 0
    assert finish_with_the_others(race) == undisturbed


def test_a_chunk_that_kills_three_workers_fails_only_its_definition(cluster, start_race, undisturbed):
    outcome = start_race(doomed={"loss": "deadly"}).finish()
    definitions, expected = dict(outcome["definitions"]), dict(undisturbed["definitions"])
    doomed, _ = definitions.pop("doomed"), expected.pop("doomed")
    assert doomed["status"] == "failed"
    assert doomed["reason"] == "the worker's process died, perhaps out of memory (3 times)"
    assert (definitions, outcome["winner"]) == (expected, undisturbed["winner"])
    changed = {name for name, digest in outcome["model"].items() if digest != undisturbed["model"][name]}
    assert changed == {"leaderboard.json", "manifest.json"}  # one tells of the failure, and the other has its hash
    assert not outcome["reproducible"]


def test_a_job_submitted_while_redis_is_down_starts_when_it_returns(cluster, start_race, undisturbed):
    cluster.redis.kill()
    race = start_race()
    assert cluster.http.get("/readyz").is_success
    assert cluster.http.get(f"/v1/jobs/{race.id}").json()["status"] == "queued"
    leaver = cluster.services["train-b"]
    leaver.process.terminate()
    assert leaver.exit_code() == 0, "a worker must be able to leave meanwhile"
    cluster.redis.start()
    assert race.finish() == undisturbed


def test_an_upload_to_a_full_disk_is_refused_and_leaves_nothing(cluster):
    if cluster.disk.kind != "tmpfs":
        pytest.skip("no file system can be mounted here")
    blobs = set(cluster.disk.folder.iterdir())
    cluster.disk.fill([])
    response = cluster.http.post("/v1/datasets", files={"file": ("rows.csv", samples.frame().to_csv())})
    cluster.disk.free([])
    assert response.status_code == 507
    assert set(cluster.disk.folder.iterdir()) == blobs


def test_every_message_from_upload_to_prediction_may_come_twice(cluster, undisturbed):
    with doubled(cluster.redis) as messages, cluster.client() as client:
        race = Race(cluster, upload(cluster))
        assert race.finish() == undisturbed
        assert len(client.predict(race.id, [{"height": 1, "width": 0, "colour": "red"}])) == 1
        unused = {CODE_CHUNK, COMPUTE_FEATURES, SCREEN_CANDIDATES, EVALUATE_FINALIST, PREDICT_BULK}
        until(
            lambda: {task for task, _ in messages} | {TRAIN_AHEAD} == QUEUES.keys() - unused
        )  # that needs spare slots
    assert {(task.name, task.id) for task in race.tasks()} <= set(messages)


def test_orphan_blobs_are_collected_once_they_are_old(cluster, sole_chunk, undisturbed):
    def blobs():
        return set(cluster.disk.folder.iterdir())

    earlier, (race, worker, _) = blobs(), sole_chunk()
    until(lambda: race.row().hardware)  # after which the chunk wants the job's lock only to commit
    with faults.held_in_commit(race):
        orphans = blobs() - earlier
        worker.children()[0].kill()
    assert finish_with_the_others(race) == undisturbed
    assert orphans and orphans <= blobs()
    for path in blobs():
        os.utime(path, (time.time() - 2 * 3600,) * 2)
    young = shutil.copyfile(min(orphans), min(orphans).with_suffix(".young"))

    cluster.add_worker("control-new", "schedule")
    until(lambda: cluster.services["control-new"].log().count("orphan blobs"))
    assert young in blobs() and not blobs() & orphans
    cluster.add_worker("control-eager", "schedule", orphan_seconds=4)
    until(lambda: young not in blobs())
    kept = cluster.sql("SELECT weights FROM definitions WHERE weights IS NOT NULL")
    assert kept and {row.weights for row in kept} <= {path.name for path in blobs()}
    assert race.finish() == undisturbed  # the model is still there


@pytest.mark.parametrize("lost", ["control", "control-second"])
def test_either_of_two_control_workers_can_be_lost_for_good(cluster, start_race, undisturbed, lost):
    cluster.add_worker("control-second", CONTROL_QUEUES)
    until(lambda: len(cluster.services["control-second"].children()) == 4)  # `predict` brings `bulk`
    race = start_race()
    race.run_to(14)
    cluster.remove(lost)
    race.assert_under_way()
    faults.freeze_train_worker(race, Random(0))  # which only a sweeper makes good
    assert race.finish() == undisturbed
    with cluster.client() as client:
        assert len(client.predict(race.id, [{"height": 1, "width": 0, "colour": "red"}])) == 1
