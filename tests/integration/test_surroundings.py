"""Servers, proxies and limits that are not as on a developer's machine."""

import fcntl
import io
import os
import resource
import sqlite3
import subprocess
import time
from dataclasses import replace

import httpx
import kombu.pools
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from sqlalchemy import event

from keirin import Client, InputError, ServerError
from keirin.data.reading import read_table
from keirin.nets import devices
from keirin.runtime import redis_url
from keirin.runtime.broker import SCHEDULE_JOB, TRAIN_CHUNK, Broker
from keirin.settings import Settings
from keirin.store import database, definitions
from keirin.store.blobs.cache import Cache
from keirin.store.blobs.s3 import S3Backend
from keirin.store.garbage import unreferenced
from keirin.store.tables import JobRow
from keirin_worker.chunks.family_trainer import FamilyTrainer
from keirin_worker.runtime.device_lock import DeviceLock
from keirin_worker.scheduler import generations
from keirin_worker.scheduler.context import SearchContext
from tests.support import samples, servers
from tests.support.inline import Inline

JOB = "job_" + "0" * 26


def mocked(answer):
    client = Client("http://127.0.0.1", "token")
    client._api._http = httpx.Client(base_url=client._api.url, transport=httpx.MockTransport(answer))
    return client


def test_a_wait_outlasts_a_restart_behind_a_proxy_that_ends_streams_cleanly():
    def answering(*statuses):
        left = iter(statuses)
        return mocked(lambda _: httpx.Response(next(left), json={"id": JOB, "status": "succeeded"}))

    assert answering(200, 200, 502, 200).wait(JOB)["status"] == "succeeded"
    with pytest.raises(ServerError, match="404"):
        answering(200, 200, 404, 200).wait(JOB)


def test_a_request_may_have_more_files_than_the_client_may_open(tmp_path):
    paths = [tmp_path / f"{number}.txt" for number in range(300)]
    for path in paths:
        path.write_text(f"content of {path.name}")
    client = mocked(lambda sent: httpx.Response(200, json={"status": "ready", "n": sent.read().count(b"content of")}))
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 100, before[1]))  # noqa: PTH208
    try:
        assert client.add_files(None, paths, "texts")["n"] == 300
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_an_sqlite_that_allows_999_parameters_will_do(api):
    path = api.submit(samples.small_spec())
    api.take(TRAIN_CHUNK)
    api.store.close()
    event.listen(api.store._reader, "connect", lambda raw, _: raw.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999))
    keys = {f"blob-{number}" for number in range(1200)}
    with api.store.read() as tx:
        assert unreferenced(tx, keys) == keys
        assert len(definitions.at(tx, tx.get(JobRow, api.get(path)["id"]), range(1200))) == 3


def test_postgresql_does_not_end_a_search_that_draws_for_longer_than_a_lease(postgres, home, monkeypatch):
    monkeypatch.setattr(database, "_SHORTEST_IDLE_SECONDS", 0)
    stack = Inline(Settings(home=home, database_url=postgres.new_database()))
    path, settings = stack.submit(samples.search_spec("random")), stack.store.settings
    job_id, draw = stack.take(SCHEDULE_JOB), SearchContext.definition
    stack.store.close()
    monkeypatch.setattr(SearchContext, "definition", lambda *given: time.sleep(0.25) or draw(*given))
    hasty = Inline(replace(settings, lease_seconds=2))
    hasty.deliver(SCHEDULE_JOB, job_id)
    assert len(stack.definitions(stack.get(path))) == 12
    for one in (stack, hasty):
        one.store.close()


def test_a_search_that_draws_without_end_fails_and_says_what_to_change(api, monkeypatch):
    monkeypatch.setattr(generations, "_MOST_SECONDS_TO_DRAW", -1)
    assert "smaller batch or count" in api.race(samples.search_spec("random"))["error"]


class TlsRedis(servers.Redis):
    def set_up(self):
        options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
        names = ["-subj", "/CN=redis", "-addext", "subjectAltName=IP:127.0.0.1"]
        command = [servers.program("openssl"), *options.split(), *names]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        self.tls_port = servers.free_port()

    def command(self):
        options = f"--tls-port {self.tls_port} --tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no"
        return [*super().command(), *options.split()]


@pytest.mark.slow
def test_a_redis_over_tls_is_used_only_if_its_certificate_is_trusted(home):
    with TlsRedis() as server:
        trusting = f"?ssl_ca_certs={server.folder}/cert.pem"
        cases = {
            "": False,
            trusting: True,
            f"{trusting}&ssl_cert_reqs=CERT_REQUIRED": True,
            "?ssl_cert_reqs=none": True,
        }
        for query, is_used in cases.items():
            kombu.pools.reset()  # which would give the last case's connection to this one
            url = f"rediss://127.0.0.1:{server.tls_port}/0{query}"
            assert Broker(Settings(home=home, broker_url=url), store_id="test").send(SCHEDULE_JOB, JOB) == is_used
            if is_used:
                redis_url.check(url)
            else:
                with pytest.raises(InputError, match="certificate verify failed"):
                    redis_url.check(url)


def test_a_time_zone_that_the_machine_lacks_is_named(tmp_path):
    pq.write_table(pa.table({"at": pa.array([0], pa.timestamp("s", "US/Atlantis"))}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match='column "at": this machine does not know the time zone "US/Atlantis"'):
        read_table(tmp_path / "a.parquet")


def test_the_cache_takes_only_such_locks_as_nfs_gives(tmp_path, monkeypatch):
    modes, flock = [], fcntl.flock

    def as_on_nfs(file, mode):
        modes.append(mode)
        assert file.readable() if mode & fcntl.LOCK_SH else file.writable()
        flock(file, mode)

    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    (folder := tmp_path / "cache").mkdir()
    for key in "ab":
        Cache(folder, most_bytes=4).open(key, size=lambda: 4, fetch=lambda file: file.write(b"1234")).close()
    assert [path.name for path in folder.iterdir()] == ["b"] and fcntl.LOCK_EX | fcntl.LOCK_NB in modes


def test_the_region_may_be_given_as_aws_region(s3, home, monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    backend = S3Backend(Settings(home=home), bucket="keirin", folder="regions")
    backend.write("key", io.BytesIO(b"content"))
    with backend._s3() as client:
        assert (client.meta.region_name, backend.read("key")) == ("eu-north-1", b"content")


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a torch that cannot open CUDA")
def test_a_job_is_told_why_it_trains_on_the_cpu(api, monkeypatch, request):
    devices.working_gpu.cache_clear()
    request.addfinalizer(devices.working_gpu.cache_clear)
    monkeypatch.setattr(devices.gpu_check, "n_to_try", lambda: 1)
    job = api.race(samples.small_spec(1, max_epochs=1))
    assert job["status"] == "succeeded"
    assert sum("trains on the CPU, since its GPU cannot be used: " in text for text in api.warnings(job)) == 1


def test_a_chunk_that_runs_out_of_memory_beside_others_is_trained_again_alone(home, monkeypatch):
    stack, spec = Inline(Settings(home=home, slots_per_gpu="auto", device="cpu")), samples.small_spec(2, max_epochs=2)
    expected, train, deliver = stack.race(spec), FamilyTrainer.train, stack.deliver

    def give_up():
        raise TimeoutError

    def only_alone(*arguments):
        try:
            with DeviceLock(home / "devices" / "cpu").shared(give_up):
                raise torch.OutOfMemoryError("CUDA out of memory")
        except TimeoutError:
            return train(*arguments)

    def as_a_slot_does(*message):
        with stack.slot.sharing():
            deliver(*message)

    monkeypatch.setattr(FamilyTrainer, "train", only_alone)
    monkeypatch.setattr(stack, "deliver", as_a_slot_does)
    job = stack.race(spec)
    assert (job["winner"], job["reproducible"]) == (expected["winner"], True)
    stack.store.close()
