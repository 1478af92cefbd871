import json
from types import SimpleNamespace

import pytest

from tests.support import samples
from tests.support.commands import invoke, up


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """One `keirin up` for every test that needs no stack of its own. It holds other tests' jobs too."""
    with up(tmp_path_factory.mktemp("server"), webhook_hosts="127.0.0.1", webhook_key="sixteen letters!") as running:
        yield running


@pytest.fixture(scope="package")
def trained(server, tmp_path_factory):
    """A finished job on the server, its model as a folder, and the file that it learnt from."""
    folder = tmp_path_factory.mktemp("trained")
    data, spec = samples.csv_file(folder, "multiclass"), folder / "spec.json"
    spec.write_text(json.dumps(samples.small_spec(max_epochs=9)))
    done = invoke("fit", data, "--spec", spec, "--out", folder / "model", "--json", env=server.env)
    return SimpleNamespace(job=json.loads(done.stdout), folder=folder / "model", data=data)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with binary.csv and a short race, spec.json."""
    folder = tmp_path / "work"
    folder.mkdir()
    samples.csv_file(folder)
    (folder / "spec.json").write_text(json.dumps(samples.small_spec()))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def endless_spec(folder):
    """A race that goes on until somebody stops it, so a test never has to be quick to catch it running."""
    spec = {
        "definitions": [samples.definition("learns"), samples.definition("never-learns", lr=1e-12)],
        "race": {"policy": "none", "max_epochs": 100_000, "epochs_per_chunk": 1},
    }
    (folder / "endless.json").write_text(json.dumps(spec))
    return spec


@pytest.fixture
def endless_job(server, endless_spec):
    job = server.client.submit(server.client.upload("binary.csv"), endless_spec)
    next(event for event in server.client.events(job) if event["event"] == "definition.epoch")
    yield job["id"]
    if job["id"] in {other["id"] for other in server.client.jobs()}:
        server.client.delete(job)
