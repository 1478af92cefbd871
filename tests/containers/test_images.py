"""The real Dockerfile, and a race through its images on PostgreSQL, Redis and S3."""

import json
import shutil
from contextlib import suppress
from types import SimpleNamespace

import httpx
import pytest

import keirin
from tests.containers.buildah import Buildah
from tests.deploy import files
from tests.support import samples, servers
from tests.support.commands import descendants
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(3600)

TARGETS = ("api", "serve", "worker", "worker-cuda")
TOKEN = "a-token-for-this-test-alone"


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    (buildah := Buildah(folder := tmp_path_factory.mktemp("buildah"))).make_base()
    yield SimpleNamespace(buildah=buildah, containers={target: buildah.build(target) for target in TARGETS})
    shutil.rmtree(folder)


def started(images, target, env, *flags, options=()):
    (command,) = files.instructions(target, "CMD")
    return images.buildah.running(images.containers[target], [*json.loads(command), *flags], env, *options)


def await_ready(process, url):
    def is_ready():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/readyz", trust_env=False).is_success

    until(is_ready)


def test_only_the_workers_have_torch(images):
    script = "from importlib.util import find_spec; print(bool(find_spec('torch')))"
    found = [images.buildah.output(images.containers[target], "python", "-c", script) for target in TARGETS]
    assert found == ["False", "False", "True", "True"]


def test_the_cuda_image_loads_what_trains_and_looks_where_a_cluster_mounts_the_driver(images):
    script = "import os, lightgbm, torch, keirin_worker.tasks.train; print(os.getuid(), os.environ['PATH'])"
    uid, path = images.buildah.output(images.containers["worker-cuda"], "python", "-c", script).split()
    assert uid == "10001" and "/usr/local/nvidia/bin" in path.split(":")


def test_a_race_runs_through_them_as_their_own_user_and_its_model_is_served(images, postgres, redis_url, s3, tmp_path):
    stores = {"DATABASE_URL": postgres.new_database(), "BROKER_URL": redis_url, "BLOB_URL": s3.new_folder()}
    env = s3.env | {f"KEIRIN_{name}": value for name, value in (stores | {"TOKEN": TOKEN}).items()}
    url, rows = f"http://127.0.0.1:{(port := servers.free_port())}", [{"height": 1, "width": 0, "colour": "red"}]
    local = ("--host", "127.0.0.1", "--port", str(port))
    with (
        started(images, "api", env, *local) as api,
        started(images, "worker", env, "--workers", "1") as worker,
        keirin.Client(url, TOKEN) as client,
    ):
        await_ready(api, url)
        dataset = client.upload(samples.frame(), folds=1)
        mixed = client.wait(client.submit(dataset, definitions=samples.one_of_each_family(), race={"max_epochs": 2}))
        assert {one["status"] for one in client.definitions(mixed)} <= {"completed", "pruned"}
        assert mixed["winner"]["test"]["auc"] > 0.8 and s3.keys(stores["BLOB_URL"])
        trees = client.wait(client.submit(dataset, samples.trees_spec()))
        expected, model = client.predict(trees, rows), client.download(trees, tmp_path / "model")
        ours = [one for process in (api, worker) for one in descendants(process) if "/bin/python" in one.exe()]
        assert {one.uids().real for one in ours} == {10001}

    model.chmod(0o755)
    with started(images, "serve", {}, *local, options=["--volume", f"{model}:/model:ro"]) as server:
        await_ready(server, url)
        assert httpx.post(f"{url}/predict", json={"rows": rows}, trust_env=False).json()["predictions"] == expected
