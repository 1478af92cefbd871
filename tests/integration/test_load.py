"""Bulk predictions, limits on what one request may cost, and quotas."""

import csv
import gc
import io
import json
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import delete, select
from werkzeug.exceptions import RequestEntityTooLarge

from keirin import limits, load
from keirin.data.reading import read_table, write_frame
from keirin.errors import InputError
from keirin.model.predictor import Predictor
from keirin.runtime import broker
from keirin.settings import Settings
from keirin.spec.points import every_point
from keirin.spec.space import SearchSpace
from keirin.store.tables import PredictionRow
from keirin_api import job_submission, parsing
from tests.support import pictures
from tests.support.commands import invoke
from tests.support.inline import Inline
from tests.support.samples import frame, search_spec, small_spec, trees_spec

ROW = {"height": 1, "width": 0, "colour": "red"}
LABELS = {"low": "=2+5", "middle": "-1", "high": "\x1b[2Jgone"}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    api = Inline(Settings(home=tmp_path_factory.mktemp("served")))
    api.job = api.race({**trees_spec(), "refit": False}, frame("multiclass").replace({"label": LABELS}))
    api.path = f"/v1/models/{api.job['model']}"
    yield api
    api.store.close()


@pytest.fixture
def delivered(served, monkeypatch):
    """Each request's task, and how many bytes its row held once it was answered."""
    seen, deliver = [], served.deliver

    def note(task, subject):
        deliver(task, subject)
        with served.store.read() as tx:
            seen.append((task, len(tx.scalars(select(PredictionRow.answer)).one())))

    monkeypatch.setattr(served, "deliver", note)
    return seen


def post(served, action="predict", **options):
    with served.http.post(f"{served.path}/{action}", **options) as response:
        return response.status_code, response.json


def test_many_rows_have_a_queue_of_their_own_and_their_answer_never_enters_the_database(served, delivered):
    blobs, table = served.blobs(), frame(n_rows=20_000).drop(columns="label")
    rows = table.to_dict("records")  # with NaN, which Python's json writes
    few, more, large = (post(served, json={"rows": rows[:n]})[1]["predictions"] for n in (3, 300, 20_000))
    from_file = post(served, data={"file": (io.BytesIO(table.to_csv(index=False).encode()), "rows.csv")})[1]
    assert len(json.dumps(rows)) > parsing.LARGE_JSON_BYTES
    assert len(large) == 20_000 and large == from_file["predictions"] and large[:300] == more and more[:3] == few
    assert delivered[0][0] == broker.PREDICT and delivered[1:] == [(broker.PREDICT_BULK, 0)] * 3
    assert served.blobs() == blobs


def test_a_large_body_is_checked_like_a_small_one(served):
    rows = [ROW] * 30_000
    assert post(served, json={"rows": rows, "explian": 1})[1]["errors"].keys() == {"explian"}
    assert "Expected a list of rows" in post(served, json={"rows": [*rows, 1]})[1]["detail"]
    assert "Expected a list of rows" in post(served, json={"rows": {"all": rows}})[1]["detail"]
    assert post(served, data=json.dumps({"rows": rows})[:-9])[0] == 400
    assert post(served, json={"rows": rows, "explain": 1})[0] == 413
    assert post(served, "evaluate", json={"rows": [ROW | {"label": "-1"}] * 30_000})[1]["rows"] == 30_000


@pytest.mark.parametrize("action", ["predict", "evaluate"])
def test_work_on_a_file_stops_when_nobody_waits_for_it_any_more(served, monkeypatch, action):
    mean, n_blocks, blobs = Predictor._mean, [], served.blobs()

    def leave_meanwhile(*arguments):
        n_blocks.append(1)
        with served.store.write() as tx:
            tx.execute(delete(PredictionRow))
        return mean(*arguments)

    monkeypatch.setattr("keirin_worker.tasks.predict._SECONDS_BETWEEN_LOOKS", 0)
    monkeypatch.setattr("keirin.model.predictor.BLOCK_ROWS", 10)
    monkeypatch.setattr(Predictor, "_mean", leave_meanwhile)
    content = frame(n_rows=4000).assign(label="-1").to_csv(index=False).encode()
    assert post(served, action, data={"file": (io.BytesIO(content), "rows.csv")})[0] == 404
    assert 0 < len(n_blocks) < 10 and served.blobs() == blobs  # of 50


def test_rows_times_classes_have_a_limit(served, monkeypatch):
    monkeypatch.setattr(limits, "PROBABILITIES", 900)
    assert post(served, json={"rows": [ROW] * 300})[0] == 200
    status, refusal = post(served, json={"rows": [ROW] * 301})
    assert status == 413 and "takes 300 for a model of 3 classes" in refusal["detail"]


def test_a_body_of_countless_empty_rows_is_refused_before_it_is_parsed(served, monkeypatch):
    body = b'{"rows":[' + b"{}," * limits.JSON_CONTAINERS + b"{}]}"
    monkeypatch.setattr(parsing, "json", None)
    for path in (f"{served.path}/predict", "/v1/jobs"):
        response = served.http.post(path, data=body)
        assert response.status_code == 413 and b"more than 2,000,000" in response.data


def test_a_body_that_is_read_as_json_has_the_limit_of_json_whatever_its_type(api, monkeypatch):
    monkeypatch.setattr(limits, "JSON_BYTES", 1000)
    for content_type in ("application/json", parsing.MULTIPART):
        assert api.http.post("/v1/jobs", data=b" " * 1001, content_type=content_type).status_code == 413
        assert api.http.post("/v1/jobs", data=b" " * 1000, content_type=content_type).status_code == 422


@given(st.lists(st.lists(st.text('[{"\\x', max_size=6), max_size=3), min_size=1), st.integers(1, 9))
def test_brackets_count_only_outside_strings_wherever_a_block_ends(document, block_bytes):
    body, n_lists = json.dumps(document).encode(), 1 + len(document)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "_BLOCK_BYTES", block_bytes)
        patch.setattr(limits, "JSON_CONTAINERS", n_lists)
        assert parsing.parse_json(body) == document
        patch.setattr(limits, "JSON_CONTAINERS", n_lists - 1)
        with pytest.raises(RequestEntityTooLarge):
            parsing.parse_json(body)


def test_a_models_zip_may_be_packed_but_not_padded(served):
    def imported(padding):
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, content in served.bundle(served.job).all_files().items():
                archive.writestr(f"model/{name}", content)
            archive.getinfo("model/encoders.json").file_size += padding
        return served.http.post("/v1/models", data={"file": (io.BytesIO(packed.getvalue()), "model.zip")})

    assert imported(0).json["status"] == "ready"
    assert "model.zip: a model's zip of this size may unpack to at most 256 MiB" in imported(2**30).json["detail"]


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_that_is_refused_as_an_upload_still_opens_locally(served, tmp_path, method):
    path = pictures.write_zip(tmp_path / "model.zip", served.bundle(served.job).all_files(), method)
    assert "other than deflate" in served.post_files(path, to="/v1/models").json["detail"]
    assert load(path).manifest == served.model(served.job).manifest


def test_a_label_stays_text_in_a_predictions_file(served, tmp_path):
    (tmp_path / "model.zip").write_bytes(served.bundle(served.job).zip())
    frame("multiclass").to_csv(tmp_path / "rows.csv", index=False)
    printed = invoke("predict", tmp_path / "model.zip", tmp_path / "rows.csv", "--out", tmp_path / "out.csv")
    text = (tmp_path / "out.csv").read_text()
    assert {row["prediction"] for row in csv.DictReader(io.StringIO(text))} == {"'=2+5", "-1", "\\x1b[2Jgone"}
    assert "\x1b" not in text + printed.output + served.http.get(f"{served.path}/validation.csv").text


def test_a_nearly_empty_sheet_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["AW1000000"] = "x"
    book.save(tmp_path / "stray.xlsx")
    with pytest.raises(InputError, match="spans more than 2,000,000 cells, the limit for a workbook of its size"):
        read_table(tmp_path / "stray.xlsx")


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, partial(pd.DataFrame.to_csv, index=False), write_frame])
def test_columns_have_a_limit(tmp_path, monkeypatch, write):
    write(frame(), tmp_path / "wide")
    monkeypatch.setattr(limits, "COLUMNS", 3)
    with pytest.raises(InputError, match="wide has 4 columns, and the limit is 3"):
        read_table(tmp_path / "wide")


def test_a_grid_is_counted_without_walking_all_of_it():
    written = search_spec("grid")["search"]["space"] | {"epochs": {"integer": [1, 3]}}
    space = SearchSpace(written, "mlp")
    assert space.n_points(most=1000) == len([*islice(every_point(space), 1000)]) == 108
    assert space.n_points(most=107) > 107 and space.n_points(most=1) > 1


def test_others_can_write_while_a_spec_is_planned(api, monkeypatch):
    dataset, plan_job, uploads = api.dataset(), job_submission.plan_job, []

    def plan_meanwhile(*arguments, **options):
        uploads.append(api.client_of("bob").token)
        return plan_job(*arguments, **options)

    monkeypatch.setattr(job_submission, "plan_job", plan_meanwhile)
    grid = {"algorithm": "grid", "space": {"batch_size": {"integer": [1, 500]}, "epochs": {"integer": [1, 500]}}}
    assert "over 10,000 points" in api.refusal(dataset, search=grid) and len(uploads) == 1


def test_one_owners_event_streams_leave_room_for_others_and_for_a_look(api):
    path, bob = api.submit() + "/events", api.client_of("bob")
    with ExitStack() as opened:
        for _ in range(limits.EVENT_STREAMS):
            opened.enter_context(api.http.get(path))
        assert api.http.get(path).status_code == 429
        assert opened.enter_context(api.http.get(f"{path}?follow=false")).status_code == 200
        api.http = bob
        assert opened.enter_context(bob.get(api.submit() + "/events")).status_code == 200


def test_the_quota_of_jobs_counts_an_owners_unfinished_ones(stack):
    stack.store.settings = replace(stack.store.settings, quota_jobs=1)
    spec, key = {"dataset": stack.dataset()["id"], "stages": [small_spec(1)] * 2}, {"Idempotency-Key": "k"}
    first = stack.http.post("/v1/jobs", json=spec, headers=key)
    refused = stack.http.post("/v1/jobs", json=spec)
    assert refused.status_code == 429 and "quota of unfinished jobs, 1," in refused.json["detail"]
    assert stack.http.post("/v1/jobs", json=spec, headers=key).json["id"] == first.json["id"]
    ada, stack.http = stack.http, stack.client_of("bob")
    stack.submit()
    ada.post(f"{first.headers['Location']}/cancel")
    assert ada.post("/v1/jobs", json=spec).status_code == 202


def test_the_quota_of_disk_counts_all_of_an_owners_blobs_and_nobody_elses(stack):
    job = stack.race(small_spec(2, max_epochs=1))
    used = sum(map(stack.store.blobs.size, stack.blobs()))
    room = len(frame().to_csv(index=False).encode())
    stack.store.settings = replace(stack.store.settings, quota_gib=(used + room - 1) / 2**30)
    refused = stack.post_table()
    assert refused.status_code == 403 and "of your quota of" in refused.json["detail"]
    ada, stack.http = stack.http, stack.client_of("bob")
    assert stack.post_table().status_code == 202
    stack.http, stack.store.settings = ada, replace(stack.store.settings, quota_gib=(used + room) / 2**30)
    assert stack.post_table().status_code == 202
    stack.store.settings = replace(stack.store.settings, quota_gib=used / 2**30)
    assert ada.post("/v1/jobs", json={"dataset": job["dataset"]}).status_code == 403
    assert ada.delete(f"/v1/models/{job['model']}").status_code == 204
    assert ada.post("/v1/jobs", json={"dataset": job["dataset"]}).status_code == 202


def test_a_download_counts_against_its_owner_until_it_has_been_read(served):
    requests = served.app.extensions["admission"].requests
    gc.collect()  # of the responses that other tests left open
    with served.http.get(f"/v1/models/{served.job['model']}/download"):
        assert requests.taken_by("ada") == 1
    assert requests.taken_by("ada") == 0
