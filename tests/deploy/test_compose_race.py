"""compose.yaml's services as local processes. The API and Flower run from what their image installs."""

import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest

import keirin
from tests.deploy import files
from tests.deploy.files import SECRETS
from tests.deploy.local import LocalCompose, build_api_image
from tests.release import races, using
from tests.support import samples
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def api_bin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    yield build_api_image(folder)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def stack(tmp_path_factory, api_bin):
    with LocalCompose(files.compose_services(**SECRETS), tmp_path_factory.mktemp("compose"), api_bin=api_bin) as stack:
        yield stack


@pytest.fixture(scope="module")
def client(stack):
    with keirin.Client(stack.url("api"), SECRETS["KEIRIN_TOKEN"]) as client:
        yield client


@pytest.fixture(scope="module")
def http(stack):
    headers = {"Authorization": f"Bearer {SECRETS['KEIRIN_TOKEN']}"}
    with httpx.Client(base_url=stack.url("api"), headers=headers, trust_env=False, timeout=120) as http:
        yield http


@pytest.fixture(scope="module")
def race(client, tmp_path_factory):
    table, events = samples.csv_file(tmp_path_factory.mktemp("data")), []
    job = client.wait(client.submit(client.upload(table), samples.small_spec()), on_event=events.append)
    return SimpleNamespace(table=table, job=job, events=events)


def test_a_race_finishes_and_every_health_check_passes(stack, race):
    assert race.job["winner"]["test"]["auc"] > 0.8
    assert sum(event["event"] == "definition.epoch" for event in race.events) == race.job["epochs_trained"]
    assert [name for name in stack.services if not stack.is_healthy(name)] == []


def test_the_apis_image_has_no_torch(stack, api_bin):
    done = stack.exec("api", "python", "-c", "import keirin_api.server, torch")
    assert done.stderr.endswith("No module named 'torch'\n")
    for name in ("api", "flower"):
        assert str(api_bin / "keirin") in psutil.Process(stack.processes[name, 0].pid).cmdline()


def test_without_torch_the_api_predicts_downloads_and_imports(client, http, race, tmp_path):
    predictions = client.predict(race.job, race.table)
    offline = keirin.load(client.download(race.job, tmp_path / "model"))
    assert [row["prediction"] for row in predictions] == list(offline.predict(race.table))

    archive = http.get(f"/v1/models/{race.job['model']}/download").content
    imported = http.post("/v1/models", files={"file": ("model.zip", archive)}).raise_for_status().json()
    assert client.predict(imported, race.table) == predictions
    assert client.evaluate(imported, race.table)["rows"] == len(predictions)
    assert race.job["winner"]["name"] in client.report(race.job)


def test_without_torch_the_api_checks_a_spec_against_its_plugins(client, race):
    spec = {"metric": "rmse", "definitions": [samples.definition("net", loss="focal")], "race": {"policy": "margin"}}
    with pytest.raises(keirin.InputError, match="rmse"):
        client.submit(race.job["dataset"], spec)
    accepted = client.submit(race.job["dataset"], spec | {"metric": "f1"})
    client.delete(accepted)
    assert accepted["error"] is None


def test_without_torch_the_api_describes_itself_and_makes_tokens(stack, http):
    assert "/v1/jobs" in http.get("/openapi.json").json()["paths"]
    token = stack.exec("api", "keirin", "token", "create", "--owner", "ada").stdout.strip()
    with keirin.Client(stack.url("api"), token) as other:
        assert other.jobs() == []
    assert "ada" in stack.exec("api", "keirin", "token", "list").stdout


def test_the_apis_image_reads_a_whole_home_and_takes_jobs_and_models_of_every_family(api_bin, tmp_path):
    release = using.releases()[-1]
    then, specs = using.recorded(release, "home"), [*races.MODELS.values(), *(job[0] for job in races.PAUSED.values())]
    specs += [{"dataset": name, **keys} for name in races.DATASETS for keys in ({}, {"time": 60}, {"search": {}})]
    asked = {
        "token": then["tokens"]["default"],
        "statuses": {path: answer["status"] for path, answer in then["answers"].items()},
        "specs": [spec | {"dataset": then["datasets"][spec["dataset"]]} for spec in specs],
        "models": list(map(str, (release / "models").glob("*.zip"))),
    }
    env = using.environment(release, using.unpacked(release / "home.tar.xz", tmp_path))
    command = [api_bin / "python", "-P", Path(__file__).with_name("api_tour.py")]
    done = subprocess.run(command, input=json.dumps(asked), cwd=release, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_apis_image_can_use_s3(stack, s3):
    given = [f"{name}={value}" for name, value in (s3.env | {"KEIRIN_BLOB_URL": s3.new_folder()}).items()]
    script = "from keirin.settings import *; from keirin.store import *; Store(Settings.from_environment()).blobs"
    done = stack.exec("api", "env", *given, "python", "-c", script)
    assert (done.returncode, done.stderr) == (0, "")


def test_flower_shows_the_chunks_to_whoever_has_its_password(stack, race):
    with httpx.Client(base_url=stack.url("flower"), trust_env=False, timeout=120) as flower:
        assert flower.get("/api/tasks").status_code == 401
        flower.auth = ("keirin", SECRETS["KEIRIN_FLOWER_PASSWORD"])
        tasks = until(lambda: [t for t in flower.get("/api/tasks").json().values() if t["name"] == "train_chunk"])
    assert any(task["args"].startswith(f"{race.job['id']}, net-") for task in tasks)


def test_the_manual_names_the_series_and_the_fields_of_logs(stack, http, race):
    metrics = http.get("/metrics").text
    assert 'keirin_jobs{status="succeeded"} 1.0' in metrics
    until(lambda: 'keirin_workers{queue="train"} 2.0' in http.get("/metrics").text)
    series = {line.partition(" ")[0].partition("{")[0] for line in metrics.splitlines() if not line.startswith("#")}
    lines = [json.loads(line) for name in stack.processes for line in stack.log(*name).read_text().splitlines()]
    assert any(line.get("job") == race.job["id"] and "definition" in line for line in lines)

    assert {name for name in series.union(*lines) if f"`{name}`" not in files.MANUAL} == set()


# Last, since it ends the stack that the others share.
def test_on_sigterm_each_service_ends_cleanly_and_its_health_check_then_fails(stack):
    for process in stack.processes.values():
        process.terminate()
    assert {name: process.wait() for name, process in stack.processes.items()} == dict.fromkeys(stack.processes, 0)
    for name, replica in stack.processes:
        stack.exec(name, "sh", "-c", 'touch -c -t 200001010000 "$KEIRIN_HOME/worker.alive"', replica=replica)
        assert not stack.is_healthy(name, replica)
