"""What is served, and what report.html carries. No browser is needed."""

import json
import re

import pytest

from keirin_api import snapshot, web
from tests.support import samples

pytestmark = pytest.mark.everyday

SOURCES = sorted(path.relative_to(web.FOLDER).as_posix() for path in web.FOLDER.rglob("*.*"))


def report_of(api, job):
    html = api.http.get(f"/v1/jobs/{job['id']}/report.html").text
    return json.loads(re.search(r'id="snapshot">([^<]*)</script>', html)[1])


def test_the_page_needs_no_token_and_comes_with_a_strict_policy(api):
    anyone = api.app.test_client()
    for path in ("/", *(f"/page/{name}" for name in SOURCES if name != "index.html")):
        with anyone.get(path) as response:
            policy = response.headers["Content-Security-Policy"]
            assert response.status_code == 200 and response.headers["X-Content-Type-Options"] == "nosniff"
            assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert anyone.get("/page/../web.py").status_code == 404


def test_every_module_imports_and_exports_in_the_forms_that_a_report_can_inline():
    statements = {
        statement
        for name in SOURCES
        for statement in re.findall(r"^(?:import [^;]*;|export .*)", (web.FOLDER / name).read_text(), re.MULTILINE)
    }
    forms = r'import \{[\w\s,]+\} from "\.[\w./-]+\.js";|export (async function|function|class|const) \w+.*'
    assert statements and [s for s in statements if not re.fullmatch(forms, s) or " as " in s] == []


def test_a_report_holds_what_the_api_answers_and_only_for_the_owner(api):
    job = api.race()
    report, at = report_of(api, job), f"jobs/{job['id']}"
    insights = f"models/{job['model']}/insights"
    assert (report["answers"][at], report["omissions"]) == (job, [])
    assert report["answers"][insights] == api.get(f"/v1/{insights}") | {"examples": {}}
    assert sum(event["event"] == "definition.epoch" for event in report["events"]) == job["epochs_trained"]
    assert api.client_of("grace").get(f"/v1/{at}/report.html").status_code == 404


def test_the_report_of_a_large_job_keeps_the_best_and_says_what_it_leaves_out(api, monkeypatch):
    for name, value in {"DEFINITIONS": 2, "DETAILED": 1, "EPOCHS": 8, "CHUNKS": 3}.items():
        monkeypatch.setattr(snapshot, f"MOST_{name}", value)
    job = api.race(samples.small_spec(policy="none", max_epochs=22, validate_every=5, epochs_per_chunk=5))
    report, (winner,) = report_of(api, job), job["winner"]["members"]
    at = f"jobs/{job['id']}/definitions"
    assert [definition["name"] for definition in report["answers"][at]["items"]] == ["net-0", "net-1"]
    (curve,) = [answer["curve"] for path, answer in report["answers"].items() if path.startswith(f"{at}/")]
    assert {epoch["epoch"] for epoch in curve} == {1, 10, 20, 22, winner["epoch"]}
    assert [epoch["epoch"] for epoch in curve if epoch["classes"]] == [winner["epoch"]]
    assert sum(event["event"] == "chunk.done" for event in report["events"]) <= 3
    assert len(report["omissions"]) == 3 and "best 2 of 3 definitions" in report["omissions"][0]


def test_a_job_with_stages_reports_its_last_and_one_with_labels_points_to_its_children(api):
    staged = api.race({"stages": [samples.small_spec(1), {"from_report": {"top": 1}, "race": {"max_epochs": 1}}]})
    assert report_of(api, staged)["job"] == staged["children"][-1]
    labelled = api.start(api.dataset(), labels=["label", "height"], **samples.small_spec(1))
    response = api.http.get(f"{labelled}/report.html")
    assert response.status_code == 409 and "one of its children" in response.json["detail"]
