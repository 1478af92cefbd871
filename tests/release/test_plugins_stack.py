"""Plugins that were written for a release, under today's code. A `.dist-info` on PYTHONPATH installs them."""

import csv
import io

import pytest

from tests.release import using

RECORDS = {release: using.recorded(release, "plugins") for release in using.releases()}
CASES = [(release, name) for release, jobs in RECORDS.items() for name in jobs]

each_job = pytest.mark.parametrize(
    ("stack", "name"),
    CASES,
    indirect=["stack"],
    scope="module",
    ids=[f"{release.name}-{name}" for release, name in CASES],
)


@pytest.fixture(scope="module", params=RECORDS, ids=lambda path: path.name)
def stack(request, tmp_path_factory):
    with using.up(request.param, tmp_path_factory.mktemp("plugged") / "home", workers=1) as stack:
        yield stack


@each_job
def test_a_released_plugin_races_and_predicts_as_it_did(stack, name):
    then = RECORDS[stack.release][name]
    job = stack.client.submit(using.upload(stack, then["upload"]), then["spec"] | {"refit": False})
    assert using.differences(then["outcome"], using.outcome(stack.client, job), tolerance=2e-3) == []
    predictions = stack.client.predict(job, stack.release / "data" / then["data"])
    assert using.differences(then["predictions"], predictions, tolerance=2e-3) == []


def test_a_released_plugin_is_refit_as_any_family_is(stack):
    then = RECORDS[stack.release]["table"]
    job = stack.client.submit(using.upload(stack, then["upload"]), then["spec"])
    assert using.differences(then["outcome"], using.outcome(stack.client, job), tolerance=2e-3) == []
    assert stack.client.get(stack.client.get(job)["model"])["refit_rows"]


@each_job
def test_a_released_model_of_a_plugin_is_served_the_same(stack, name):
    then = RECORDS[stack.release][name]
    model = stack.client.import_model(stack.release / "models" / f"plugin-{name}.zip")
    predictions = stack.client.predict(model, stack.release / "data" / then["data"])
    assert using.differences(then["predictions"], predictions, tolerance=1e-4) == []


def test_a_released_model_of_a_plugin_predicts_the_same_offline(stack):
    then = RECORDS[stack.release]["table"]
    done = using.run(stack.release, stack.env, "predict", "models/plugin-table.zip", f"data/{then['data']}")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [row["prediction"] for row in rows] == [row["prediction"] for row in then["predictions"]]


def test_a_released_family_still_refuses_params_when_it_settles_them(stack):
    dataset = using.upload(stack, RECORDS[stack.release]["images"]["upload"])
    spec = {"dataset": dataset["id"], "definitions": [{"family": "pooled", "params": {"cells": 100}}]}
    refusal = stack.http.post("/v1/jobs", json=spec)
    assert refusal.status_code == 422
    assert refusal.json()["errors"] == {"definitions[0].params.cells": "There are more cells than pixels."}
