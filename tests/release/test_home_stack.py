"""A home that a release left behind, under today's `keirin up`."""

from importlib.metadata import version
from importlib.util import find_spec

import pytest

import keirin
from tests.release import surface, using

TOLERANCE = 1e-4
TRAINED = 2e-3  # training lets the last digits, which differ between CPUs, grow
ON_ANOTHER_CPU = 5e-3  # of another kind than the release's, with other kernels

RECORDS = {release: using.recorded(release, "home") for release in using.releases()}
MODELS = {release: using.recorded(release, "models") for release in RECORDS}


def each(names_in):
    cases = [(release, name) for release in RECORDS for name in names_in(release)]
    return pytest.mark.parametrize(
        ("stack", "name"), cases, indirect=["stack"], ids=[f"{release.name}-{name}" for release, name in cases]
    )


def skip_without_transformers(spec):
    if "pretrained" in str(spec) and not find_spec("transformers"):
        pytest.skip("needs the pretrained extra")


@pytest.fixture(scope="module", params=RECORDS, ids=lambda path: path.name)
def stack(request, tmp_path_factory):
    """Its `answers` are read before any test changes the home."""
    release, record = request.param, RECORDS[request.param]
    home = using.unpacked(release / "home.tar.xz", tmp_path_factory.mktemp("released"))
    with using.up(release, home, workers=1, token=record["tokens"]["default"]) as stack:
        stack.record = record
        stack.answers = {path: using.answer(stack.http, path) for path in record["answers"]}
        yield stack


def test_every_released_route_parameter_and_key_is_still_offered(stack):
    today = surface.of_api(stack.http.get("/openapi.json").json())
    assert surface.breaches(using.recorded(stack.release, "surface")["api"], today) == []


def test_released_tokens_see_only_their_owners_things_unless_revoked(stack):
    tokens = stack.record["tokens"]
    with keirin.Client(stack.url, tokens["other"]) as other:
        assert [model["id"] for model in other.models()] == [stack.record["model_of_other"]]
        assert other.jobs() == []
    assert stack.http.get(f"/v1/models/{stack.record['model_of_other']}").status_code == 404
    with using.http_client(stack.url, tokens["revoked"]) as revoked:
        assert revoked.get("/v1/jobs").status_code == 401


@pytest.mark.parametrize("collection", ["datasets", "jobs", "models"])
def test_the_lists_hold_what_the_release_listed(stack, collection):
    then = stack.record["answers"][f"/v1/{collection}"]["body"]["items"]
    known = {item["id"] for item in then}
    now = [item for item in stack.answers[f"/v1/{collection}"]["body"]["items"] if item["id"] in known]
    assert using.differences(then, now) == []


@pytest.mark.parametrize("collection", ["datasets", "jobs", "models"])
def test_every_record_report_and_event_reads_as_the_release_answered(stack, collection):
    then = {path: answer for path, answer in stack.record["answers"].items() if f"/v1/{collection}/" in path}
    assert then
    assert using.differences(then, stack.answers, tolerance=1e-9) == []


@each(lambda release: RECORDS[release]["finished"])
def test_the_winner_of_a_released_job_predicts_and_scores_the_same(stack, name):
    job = stack.record["finished"][name]
    then = {key: job[key] for key in ("predictions", "evaluation")}
    assert using.differences(then, using.served(stack, job["id"], job["data"]), tolerance=TOLERANCE) == []


def test_a_request_that_is_repeated_with_its_released_key_makes_no_new_job(stack):
    job = stack.record["finished"]["table"]
    assert using.submit(stack.client, job["spec"], stack.record["datasets"], idempotency_key="table")["id"] == job["id"]


def test_a_definition_that_a_released_job_kept_can_be_packed(stack):
    job = stack.record["finished"]["table"]["id"]
    kept = [definition for definition in stack.client.definitions(job) if definition["kept"]]
    assert {definition["family"] for definition in kept} == {"trees", "mlp"}
    for definition in kept:
        member = {"name": definition["name"], "epoch": definition["best_epoch"], "weight": 1.0}
        assert using.differences([member], stack.client.pack(job, definition["name"])["members"]) == []


def test_a_job_that_was_running_when_the_release_stopped_ends_as_an_unbroken_run(stack):
    job = stack.record["under_way"]
    assert using.differences(job["outcome"], using.outcome(stack.client, job["id"]), tolerance=TRAINED) == []


@each(lambda release: [name for name, job in RECORDS[release]["paused"].items() if job["outcome"]])
def test_a_job_that_the_release_paused_ends_as_an_unbroken_run(stack, name):
    job = stack.record["paused"][name]
    skip_without_transformers(job["spec"])
    assert stack.client.get(job["id"])["status"] == "paused"
    unbroken = job["outcome"]
    if name == "tpe" and version("optuna") != stack.record["optuna"]:  # another Optuna may propose other points
        unbroken = using.outcome(stack.client, using.submit(stack.client, job["spec"], stack.record["datasets"]))
    stack.client.resume(job["id"])
    outcome = using.outcome(stack.client, job["id"])
    tolerance = TRAINED if stack.client.get(job["id"])["reproducible"] else ON_ANOTHER_CPU
    assert using.differences(unbroken, outcome, tolerance=tolerance) == []


@each(lambda release: [name for name, job in RECORDS[release]["paused"].items() if not job["outcome"]])
def test_a_job_that_the_release_paused_under_a_time_budget_trains_on_and_succeeds(stack, name):
    paused = stack.client.get(stack.record["paused"][name]["id"])
    assert paused["status"] == "paused"
    ended = stack.client.wait(stack.client.resume(paused))
    assert ended["epochs_trained"] > paused["epochs_trained"]
    assert ended["winner"]["test"]["rmse"] < ended["winner"]["baseline"]["rmse"]
    assert "failed" not in [definition["status"] for definition in stack.client.definitions(ended)]


@each(lambda release: RECORDS[release]["later"])
def test_a_new_job_on_a_released_dataset_ends_as_it_did_under_the_release(stack, name):
    then = stack.record["later"][name]
    job = using.submit(stack.client, then["spec"], stack.record["datasets"])
    assert using.differences(then["outcome"], using.outcome(stack.client, job), tolerance=TRAINED) == []


def test_new_datasets_are_derived_from_a_released_table_zip_and_tar(stack):
    assert using.differences(stack.record["derived"], using.derive(stack, stack.record["datasets"])) == []


@each(lambda _: ["ensemble", "convnet", "perceiver"])
def test_a_released_model_is_imported_and_served(stack, name):
    then = MODELS[stack.release][name]
    model = stack.client.import_model(stack.release / "models" / f"{name}.zip")
    served = using.served(stack, model, then["data"])
    now = {
        "labels": [row["prediction"] for row in served["predictions"]],
        "classes": model["classes"],
        "probabilities": [[row["probabilities"][label] for label in model["classes"]] for row in served["predictions"]],
        "metrics": served["evaluation"]["metrics"],
    }
    assert using.differences(then["said"], now, tolerance=TOLERANCE) == []


@each(lambda release: [name for name, model in MODELS[release].items() if "start" in model])
def test_a_fit_starts_from_a_released_model_as_it_did_under_the_release(stack, name, tmp_path):
    skip_without_transformers(name)
    start = MODELS[stack.release][name]["start"]
    assert using.differences(start["outcome"], using.start_from(stack, name, start, tmp_path), tolerance=TRAINED) == []
