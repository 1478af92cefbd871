"""Every service on a machine of its own, as far as one computer can play that."""

import os
import warnings
from contextlib import ExitStack
from pathlib import Path

import pytest

import keirin
from tests.faults import network
from tests.faults.cluster import CONTROL_QUEUES, Cluster
from tests.faults.race import Race, upload
from tests.support import samples, servers
from tests.support.waiting import until


@pytest.fixture
def net(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with network.separate(["api", "control", "train-a", "train-b", "train-c"]) as made:
        if made.subnet is None:
            warnings.warn("No network namespace can be made here, so only the homes are separate.", stacklevel=1)
        yield made


@pytest.fixture
def spread(net, tmp_path):
    with ExitStack() as stack:
        redis, postgres, s3 = (
            stack.enter_context(kind(net.host, net.subnet)) for kind in (servers.Redis, servers.Postgres, servers.S3)
        )
        env = s3.env | {"KEIRIN_BLOB_URL": s3.new_folder()}
        cluster = stack.enter_context(Cluster(tmp_path, redis=redis, postgres=postgres, env=env))
        cluster.add_api(net.machines["api"].host, net.machines["api"].prefix)
        cluster.add_worker("control", CONTROL_QUEUES, net.machines["control"].prefix)
        yield cluster


def test_workers_that_share_only_the_stores_come_and_go_and_change_nothing(net, spread, tmp_path):
    def join(name):
        return spread.add_worker(name, prefix=net.machines[name].prefix)

    def has_committed(worker):
        return any(task.status == "done" and task.worker == worker.train_slot() for task in race.tasks())

    first = join("train-a")
    spread.await_api()
    dataset = upload(spread)
    alone = Race(spread, dataset).finish()

    race = Race(spread, dataset)
    race.run_until(lambda: has_committed(first))
    second, third = join("train-b"), join("train-c")
    until(lambda: race.lease_of(second) and race.lease_of(third))
    if net.subnet:
        pids = ["self", *(service.process.pid for service in spread.services.values())]
        assert len({Path(f"/proc/{pid}/ns/net").readlink() for pid in pids}) == 6
    first.process.terminate()
    race.run_until(lambda: has_committed(second) and has_committed(third))
    second.kill()
    race.assert_under_way()
    assert race.finish() == alone
    assert first.exit_code() == 0
    assert not list(tmp_path.glob("*/blobs")), "a service kept blobs in its home"

    rows = samples.frame(n_rows=20, seed=1).drop(columns="label")
    with spread.client() as client:
        answers = client.predict(race.id, rows)
        offline = keirin.load(client.download(race.id, tmp_path / "model"))
    assert [answer["prediction"] for answer in answers] == list(offline.predict(rows))
    assert [answer["probabilities"]["yes"] for answer in answers] == pytest.approx(
        offline.predict_proba(rows)[:, list(offline.classes_).index("yes")], abs=1e-6
    )
