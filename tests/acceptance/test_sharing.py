"""Two owners on one real server with one train slot. benchmarks/fairness.py has how long each waits."""

import socket
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest
from sqlalchemy import select

from keirin import Client, limits
from keirin.settings import Settings
from keirin.store import Store, tokens
from keirin.store.tables import ModelRow, PredictionRow
from tests.support import samples
from tests.support.commands import alive, descendants, invoke, up
from tests.support.inline import Inline
from tests.support.servers import free_port
from tests.support.waiting import until

IMPATIENT_API = """
import sys
from keirin import limits
limits.IDLE_SECONDS = int(sys.argv[2])
from keirin.settings import Settings
from keirin_api.server import serve
serve(Settings.from_environment(), bind=sys.argv[1])
"""


def begin(port, token, path, content_type, length, body=b""):
    """A connection on which a request has been sent as far as this `body`."""
    connection = socket.create_connection(("127.0.0.1", port))
    head = f"POST {path} HTTP/1.1\r\nHost: keirin\r\nAuthorization: Bearer {token}\r\n"
    connection.sendall(f"{head}Content-Type: {content_type}\r\nContent-Length: {length}\r\n\r\n".encode() + body)
    return connection


def stalled_upload(port, token):
    return begin(port, token, "/v1/datasets", "multipart/form-data; boundary=x", 10**6, b"--x\r\n")


@pytest.fixture
def start_api(home):
    """With no workers."""
    with ExitStack() as stack:

        def start(idle_seconds):
            command = [sys.executable, "-c", IMPATIENT_API, f"127.0.0.1:{(port := free_port())}", str(idle_seconds)]
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
            until(lambda: (probe := stack.enter_context(socket.socket())) and not probe.connect_ex(("127.0.0.1", port)))
            return port

        yield start


def test_a_job_ends_beside_another_owners_endless_epoch_and_the_relief_slot_ends_with_the_server(home):
    with up(home, workers=1) as server:
        ada, dataset = server.client, server.client.upload(samples.frame(), folds=1)
        endless = ada.submit(dataset, {"definitions": [samples.definition("endless", steps_per_epoch=2 * 10**9)]})
        until(lambda: ada.get(endless)["status"] == "running")
        with Client(server.url, invoke("token", "create", "--owner", "bob", env=server.env).stdout.strip()) as bob:
            job = bob.wait(bob.submit(bob.upload(samples.frame(), folds=1), samples.small_spec(1, max_epochs=1)))
            assert len(bob.predict(job, samples.frame())) == 600
            assert all("relief" in e["data"]["worker"] for e in bob.events(job) if e["event"] == "chunk.done")
        assert (ada.get(endless)["status"], ada.get(endless)["epochs_trained"]) == ("running", 0)
        processes = descendants(server.process)
    until(lambda: not alive(processes))


def test_stalled_uploads_hold_up_nobody_else_and_past_the_limit_are_refused(home, start_api):
    store, port = Store(Settings(home=home)), start_api(600)
    with store.write() as tx:
        ada, bob = (tokens.create(tx, owner) for owner in ("ada", "bob"))
    store.close()
    with ExitStack() as opened, httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http:
        for _ in range(limits.REQUESTS + 40):
            opened.enter_context(stalled_upload(port, ada))
        until(lambda: http.get("/v1/jobs", headers={"Authorization": f"Bearer {ada}"}).status_code == 429)
        assert http.get("/healthz").status_code == 200
        headers = {"Authorization": f"Bearer {bob}", "Prefer": "respond-async"}
        assert http.post("/v1/datasets", headers=headers, files={"file": b"a,b\n1,2\n"}).status_code == 202


def test_an_idle_upload_times_out_and_a_request_whose_caller_has_left_is_dropped(home, start_api):
    def asked():
        with api.store.read() as tx:
            return tx.scalars(select(PredictionRow.id)).all()

    api = Inline(Settings(home=home))
    api.race({**samples.trees_spec(1), "refit": False})
    port, blobs, body = start_api(1), api.blobs(), b'{"rows": [' + b"{}," * 999 + b"{}]}"
    with stalled_upload(port, api.http.token) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 408")
    with api.store.read() as tx:
        path = f"/v1/models/{tx.scalars(select(ModelRow.id)).one()}/predict"
    with begin(port, api.http.token, path, "application/json", len(body), body):
        until(asked)
    until(lambda: not asked() and api.blobs() == blobs, 30)  # long before the API would give up by itself
    api.store.close()
