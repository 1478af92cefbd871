"""The model server's limits and probes, around a stand-in for a model."""

import asyncio
import json
from types import SimpleNamespace
from unittest.mock import Mock

import httpx
import pytest

from keirin import limits
from keirin.settings import Settings
from keirin_api.model_server import front
from keirin_api.model_server.app import create_app


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setattr(front, "_N_THREADS", 1)
    manifest = SimpleNamespace(kind="table", has_backbone=False)
    model = SimpleNamespace(name="m", manifest=manifest, metrics=Mock(), lock=None)
    app = front.Front(model, create_app(model, Settings(home=tmp_path)), None)
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://model")


@pytest.mark.parametrize("path", ["/predict", "/v2/models/m/infer"])
def test_a_request_that_stalls_is_ended(client, monkeypatch, path):
    async def body():
        yield b"{"
        await asyncio.sleep(5)

    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.05)
    assert asyncio.run(client.post(path, content=body())).status_code == 408


def test_probes_answer_while_every_thread_has_a_prediction(client):
    statuses = []

    async def body():
        yield b"{"
        statuses.append((await asyncio.wait_for(client.get("/healthz"), 5)).status_code)

    asyncio.run(client.post("/predict", content=body()))
    assert statuses == [200]


def test_a_form_is_refused_by_the_inference_route(client):
    response = asyncio.run(client.post("/v2/models/m/infer", files={"file": ("rows.csv", b"a\n1\n")}))
    assert response.status_code == 415 and "/predict" in response.json()["error"]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"inputs": [{"name": "x", "shape": [1, limits.COLUMNS + 1], "datatype": "UINT8"}]}, "60,001 columns"),
        ({"\ud800": 1}, "not valid Unicode"),
    ],
)
def test_an_inference_request_is_refused_before_its_values_are_read(client, body, said):
    response = asyncio.run(client.post("/v2/models/m/infer", content=json.dumps(body)))
    assert response.status_code == 400 and said in response.json()["error"]
