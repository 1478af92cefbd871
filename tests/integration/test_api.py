import csv
import io
import json
import re
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from openapi_spec_validator import validate

from keirin import Client, limits
from keirin.store import tokens
from keirin_api.app import create_app
from tests.support.commands import started
from tests.support.samples import definition, frame, small_spec
from tests.support.servers import free_port
from tests.support.waiting import until


def problem(response, status):
    assert (response.status_code, response.mimetype) == (status, "application/problem+json"), response.text
    assert response.json["status"] == status
    return response.json["detail"]


def routes(api, job):
    """Every /v1 route, with the ids of a finished job filled in."""
    ids = {"job_id": job["id"], "dataset_id": job["dataset"], "model_id": job["model"], "name": "net-0"}
    ids["digest"] = "0" * 64
    for rule in api.app.url_map.iter_rules():
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            if rule.rule.startswith("/v1"):
                yield method, re.sub(r"<\w+:(\w+)>", lambda match: ids[match[1]], rule.rule), bool(rule.arguments)


def test_every_route_refuses_a_missing_wrong_or_revoked_token(api):
    job, revoked = api.race(), api.client_of("ada")
    with api.store.write() as tx:
        tokens.revoke(tx, revoked.token)
    for method, path, _ in routes(api, job):
        for header in ("", "Bearer", "Bearer wrong", f"Basic {api.http.token}", f"Bearer {revoked.token}"):
            response = api.app.test_client().open(path, method=method, headers={"Authorization": header})
            problem(response, 401)
            assert response.headers["WWW-Authenticate"] == "Bearer"


def test_one_owner_sees_nothing_of_anothers(stack):
    job, other = stack.race(), stack.client_of("bob")
    for method, path, has_id in routes(stack, job):
        if has_id:
            status = 403 if path.startswith("/v1/code") else 422 if method == "PUT" else 404
            problem(other.open(path, method=method), status)
        elif method == "GET" and path != "/v1/me":
            assert other.get(path).json == {"items": [], "next": None}
    assert "There is no dataset" in problem(other.post("/v1/jobs", json={"dataset": job["dataset"]}), 422)
    assert "There is no dataset" in problem(other.post("/v1/datasets", data={"from": job["dataset"]}), 422)
    assert stack.client_of("ada").get(f"/v1/jobs/{job['id']}").json == job


def test_tokens_are_stored_hashed(api, home):
    assert not [path for path in home.rglob("*") if path.is_file() and api.http.token.encode() in path.read_bytes()]


def test_the_openapi_document_is_valid_and_has_every_route(api):
    document = create_app(api.store).test_client().get("/openapi.json").json
    validate(document)
    served = {re.sub(r"<\w+:(\w+)>", r"{\1}", rule.rule) for rule in api.app.url_map.iter_rules()}
    assert set(document["paths"]) == served - {"/openapi.json", "/", "/page/{name}"}
    upload = document["paths"]["/v1/datasets"]["post"]["requestBody"]["content"]
    assert list(upload) == ["multipart/form-data"]


def test_health_and_metrics_need_no_token(stack):
    stack.submit()
    anybody = stack.app.test_client()
    assert [anybody.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    assert 'keirin_jobs{status="queued"} 1.0' in anybody.get("/metrics").text
    assert 'keirin_tasks{queue="prepare",status="owed"} 1.0' in anybody.get("/metrics").text


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({}, "Send a file"),
        ({"file": "data.csv"}, "put @ before its name"),
        ({"file": (b"", "nothing.csv")}, "nothing.csv: the file is empty."),
        ({"file": (b"a,b", "x.csv"), "lable": "b"}, 'lable: Unknown key. Did you mean "label"?'),
        ({"file": (b"a,b", "x.csv"), "task": "regresion"}, 'Did you mean "regression"?'),
        ({"file": (b"a,b", "x.csv"), "label": ["a", "b"]}, "label: Given more than once."),
    ],
)
def test_a_bad_upload_is_refused_and_leaves_nothing(api, form, message):
    data = {key: (io.BytesIO(value[0]), value[1]) if isinstance(value, tuple) else value for key, value in form.items()}
    assert message in problem(api.http.post("/v1/datasets", data=data, content_type="multipart/form-data"), 422)
    assert (api.get("/v1/datasets")["items"], api.blobs()) == ([], set())


def test_a_job_on_a_dataset_that_fails_fails_with_its_cause(stack):
    dataset = stack.post_table(label="lable").json["id"]
    early = stack.http.post("/v1/jobs", json={"dataset": dataset}).headers["Location"]
    stack.run()
    assert stack.get(early)["status"] == "failed" and 'Did you mean "label"?' in stack.get(early)["error"]
    assert 'Did you mean "label"?' in problem(stack.http.post("/v1/jobs", json={"dataset": dataset}), 422)


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ('{"dataset": "DS", "race": {"eta": 1}}', 422, "race.eta: 1 is out of range"),
        ('{"dataset": "DS", "definitions": []}', 422, "The list is empty"),
        ('{"dataset": "DS", "metric": "r2"}', 422, "does not suit a binary task"),
        ('{"dataset": "DS", "sead": 1}', 422, 'Did you mean "seed"?'),
        ('{"dataset": "DS", "\\ud800": 1}', 422, "Unknown key"),
        ('{"dataset": "DS", "time": NaN}', 422, "time"),
        ('{"dataset": "\\u0000"}', 422, "printable"),
        ("{}", 422, "dataset: Missing"),
        ("[]", 422, "Expected keys with values"),
        ("null", 422, "Expected keys with values"),
        ('{"dataset": }', 400, "line 1, column 13"),
        pytest.param("[" * 100_000, 422, "more than 32 levels deep", id="very deep"),
        pytest.param("[" * 33 + "]" * 33, 422, "more than 32 levels deep", id="just too deep"),
        pytest.param("[" * 32 + "]" * 32, 422, "Expected keys with values", id="deep enough"),
        pytest.param(json.dumps({"dataset": "DS", "definitions": [0] * 10_001}), 422, "takes 10,000", id="many"),
        ('{"dataset": "DS", "definitions": [{"params": {"widths": [20000, 20000]}}]}', 422, "limit is 250,000,000"),
        ('{"dataset": "DS", "definitions": [{"training": {"shards": 200}}]}', 422, "each shard needs two"),
    ],
)
def test_a_bad_job_is_refused_before_any_training(api, body, status, message):
    body = body.replace("DS", api.dataset()["id"])
    assert message in problem(api.http.post("/v1/jobs", data=body), status)
    assert (api.get("/v1/jobs")["items"], api.messages) == ([], [])


def test_unknown_paths_methods_and_oversized_bodies_get_problem_documents(api, monkeypatch):
    problem(api.http.get("/v1/jobs/job_%00"), 404)
    problem(api.http.put("/v1/jobs"), 405)
    problem(api.http.post("/v1/datasets", json={}), 415)
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 1000)
    assert "too large" in problem(api.post_table(), 413)


def test_a_derived_dataset_shares_the_rows_and_outlives_its_parent(stack):
    parent = stack.dataset(drop="width")
    before = stack.blobs()
    form = {"from": parent["id"], "label": "height"}
    path = stack.http.post("/v1/datasets", data=form, headers={"Prefer": "respond-async"}).headers["Location"]
    assert stack.http.delete(f"/v1/datasets/{parent['id']}").status_code == 204
    stack.run()
    derived = stack.get(path)
    assert (derived["status"], derived["label"], derived["task"], derived["rows"]) == (
        "ready",
        "height",
        "regression",
        600,
    )
    assert [column["role"] for column in derived["columns"]] == ["label", "dropped", "feature", "feature"]
    assert len(stack.blobs() & before) == 1


def test_a_dataset_is_kept_while_a_job_needs_it(stack):
    path = stack.submit()
    dataset = f"/v1/datasets/{stack.get(path)['dataset']}"
    assert "still needs" in problem(stack.http.delete(dataset), 409)
    stack.run()
    assert stack.http.delete(dataset).status_code == 204
    assert stack.get(path)["winner"] and stack.get(path)["dataset"] is None
    problem(stack.http.post(f"{path}/models"), 409)


def test_an_idempotency_key_creates_once(stack):
    key = {"Idempotency-Key": "k"}
    dataset = stack.post_table(headers=key).json["id"]
    assert stack.post_table(headers=key).json["id"] == dataset
    assert "different request" in problem(stack.post_table(frame(seed=1), headers=key), 422)
    assert len(stack.blobs()) == 1
    jobs = [stack.http.post("/v1/jobs", json={"dataset": dataset}, headers=key) for _ in range(2)]
    assert [job.status_code for job in jobs] == [202, 202] and len(stack.get("/v1/jobs")["items"]) == 1
    stack.http = stack.client_of("bob")
    assert stack.post_table(headers=key).json["id"] != dataset


def test_lists_are_paged_by_cursor(stack):
    def walk(path, key):
        page, seen = stack.get(f"{path}?limit=2"), []
        while True:
            seen += [item[key] for item in page["items"]]
            if page["next"] is None:
                return seen
            page = stack.get(f"{path}?limit=2&cursor={page['next']}")

    job = stack.race(small_spec(5, max_epochs=1))
    ids = [job["dataset"], *(stack.post_table().json["id"] for _ in range(3))]
    assert walk("/v1/datasets", "id") == ids[::-1]
    assert walk(f"/v1/jobs/{job['id']}/definitions", "name") == [f"net-{i}" for i in range(5)]
    assert "Not a cursor" in problem(stack.http.get("/v1/jobs?cursor=x"), 422)


def test_too_many_event_streams_get_a_429_until_one_closes(api):
    path = api.submit() + "/events"
    with ExitStack() as opened:
        first = api.http.get(path)
        for _ in range(limits.EVENT_STREAMS - 1):
            opened.enter_context(api.http.get(path))
        refused = api.http.get(path)
        assert "event streams are open" in problem(refused, 429) and refused.headers["Retry-After"]
        first.close()
        assert opened.enter_context(api.http.get(path)).status_code == 200


@pytest.mark.parametrize("text", ["a\0b", "\ud800", "'; DROP TABLE jobs; --", "%s %(x)s :y"])
def test_text_that_a_database_might_refuse_or_obey_is_no_server_error(stack, text):
    table = frame().rename(columns={"colour": text.encode(errors="replace").decode()})
    sendable = table.columns[2]
    for form in ({"label": sendable + "?"}, {"drop": sendable}):
        assert stack.dataset(table.replace("yes", sendable), **form)["status"] in ("ready", "failed")
    job = stack.race(small_spec(1))
    for key in ("positive", "metric", "dataset"):
        problem(stack.http.post("/v1/jobs", json={"dataset": job["dataset"], key: text}), 422)
    problem(stack.http.post(f"/v1/jobs/{job['id']}/models", json={"definition": text}), 422)
    row = {"height": 1, "width": 1, "colour": text, text: text}
    assert stack.http.post(f"/v1/models/{job['model']}/predict", json={"rows": [row]}).status_code in (200, 422)


def test_events_tell_the_whole_race_and_can_be_resumed(stack):
    def read(**headers):
        with stack.http.get(f"/v1/jobs/{job['id']}/events", headers=headers) as response:
            found = re.findall(r"id: (\d+)\nevent: (.+)\ndata: (.+)\n\n", response.text)
        return [(int(number), kind, json.loads(data)) for number, kind, data in found]

    job = stack.race()
    events = read()
    assert [number for number, _, _ in events] == list(range(1, len(events) + 1))
    assert [data["status"] for _, kind, data in events if kind == "job.status"] == ["queued", "running", "succeeded"]
    assert sum(kind == "definition.epoch" for _, kind, _ in events) == job["epochs_trained"]
    assert read(**{"Last-Event-ID": "5"}) == events[5:]
    for _ in range(limits.EVENT_STREAMS):
        assert read(**{"Last-Event-ID": str(len(events))}) == []


def test_a_stream_that_loses_the_database_logs_one_line_and_its_reader_misses_nothing(api, tmp_path):
    def rename(table, to):
        with api.store.write() as tx:
            tx.connection().exec_driver_sql(f"ALTER TABLE {table} RENAME TO {to}")

    path, log = api.submit(small_spec(1)), tmp_path / "api.log"
    job, port = api.get(path), free_port()
    with (
        log.open("w") as file,
        started("api", "--port", port, stderr=file),
        Client(f"http://127.0.0.1:{port}", api.http.token) as client,
    ):
        stream = client.events(job)
        events = [next(stream)]
        rename("jobs", "away")  # SQLite's error is then of the same class as that of a server that is down
        until(lambda: "database is away" in log.read_text())
        rename("away", "jobs")
        api.run()
        events += stream
    assert [event["id"] for event in events] == list(range(1, len(events) + 1))
    assert events[-1]["data"]["status"] == "succeeded"
    assert log.read_text().count("an event stream ends") == 1 and "Traceback" not in log.read_text()


def test_users_names_stay_text(stack):
    names = ["=1+1", "<img src=x onerror=alert(1)>", "a/b %'; --", "größer"]
    job = stack.race({"definitions": [definition(name) for name in names], "race": {"max_epochs": 1}})
    for name in names:
        assert stack.get(f"/v1/jobs/{job['id']}/definitions/{quote(name, safe='')}")["name"] == name
    report = list(csv.DictReader(io.StringIO(stack.http.get(f"/v1/jobs/{job['id']}/report.csv").text)))
    assert {row["name"] for row in report} == {"'=1+1", *names[1:]}
    assert [float(row["score"]) for row in report] == sorted((float(row["score"]) for row in report), reverse=True)
