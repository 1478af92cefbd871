"""What an operator sees of a running stack: Flower, the list of workers, the metrics and the logs."""

import json
import re
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from keirin import Client
from tests.support import samples
from tests.support.commands import descendants, invoke, listening, started
from tests.support.waiting import until

MARKUP = "<img src=x onerror=alert(1)>"


def get(url, **options):
    return httpx.get(url, trust_env=False, timeout=60, **options)


@pytest.mark.parametrize("broker", ["folders", "redis"])
def test_flower_shows_each_chunk_to_those_who_have_the_password(request, broker):
    env = {"KEIRIN_BROKER_URL": request.getfixturevalue("redis_url")} if broker == "redis" else {}
    with started("up", "--port", 0, "--workers", 1, "--flower", "--flower-port", 0, env=env) as process:
        printed = "".join(process.stdout.readline() for _ in range(3))
        url, token = re.findall(r"export \w+=(\S+)", printed)
        flower, *login = re.search(r"Flower: (\S+), user (\w+), password (\w+)", printed).groups()
        login = tuple(login)
        for path in ("/", "/tasks", "/api/tasks", "/api/workers"):
            assert get(flower + path).status_code == get(flower + path, auth=("keirin", "guess")).status_code == 401
        until(lambda: len(get(f"{flower}/workers?json=1", auth=login).json()["data"]) == 5)

        definitions = [samples.definition(MARKUP), samples.definition("split", shards=2)]
        race = {"policy": "none", "max_epochs": 3, "epochs_per_chunk": 2}
        with Client(url, token) as client:
            job = client.wait(client.submit(client.upload(samples.frame()), definitions=definitions, race=race))

        def chunks():
            tasks = get(f"{flower}/api/tasks?taskname=train_chunk&state=SUCCESS", auth=login).json()
            return {task["args"]: task_id for task_id, task in tasks.items()}

        shown = until(lambda: len(found := chunks()) == 11 and found)
        captions = [f"{MARKUP}, epochs 1-2", f"{MARKUP}, epoch 3", "split, epoch 2, shard 1 of 2"]
        assert {f"{job['id']}, {caption}" for caption in captions} <= shown.keys()
        task_id = shown[f"{job['id']}, {captions[0]}"]
        page = get(f"{flower}/task/{task_id}", auth=login).text
        assert "&lt;img src=x" in page and MARKUP not in page
        assert httpx.post(f"{flower}/api/task/send-task/predict", auth=login, trust_env=False).status_code == 403
        assert listening(descendants(process)) == {"127.0.0.1"}


def test_flower_does_not_start_without_a_password():
    assert "KEIRIN_FLOWER_PASSWORD" in invoke("flower", "--port", 0, code=2).stderr


def test_workers_are_listed_and_their_work_is_shown_to_its_owner_alone(server, endless_job):
    other = invoke("token", "create", "--owner", "bob", env=server.env).stdout.strip()

    def listed(token):
        return get(f"{server.url}/v1/workers", headers={"Authorization": f"Bearer {token}"}).json()["items"]

    def busy(token):
        return [worker for worker in listed(token) if worker["status"] == "busy"]

    queues = ["bulk", "predict", "prepare", "schedule", "train", "train"]
    until(lambda: sorted(w["queue"] for w in listed(other)) == queues)
    ours, theirs = (until(lambda token=token: busy(token))[0] for token in (server.env["KEIRIN_TOKEN"], other))
    assert (ours["job"], ours["queue"]) == (endless_job, "train") and "learns" in ours["definition"] and ours["device"]
    assert (theirs["job"], theirs["definition"]) == (None, None)

    families = text_string_to_metric_families(get(f"{server.url}/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["keirin_workers", "train"] == 2
    assert values["keirin_jobs", "running"] >= 1 and values["keirin_epochs_total",] >= 1


def test_logs_are_json_with_the_ids_of_the_job_and_definition(server, trained):
    logs = Path(server.env["KEIRIN_HOME"], "logs")
    api, worker = (
        [json.loads(line) for line in (logs / f"{n}.log").read_text().splitlines()] for n in ("api", "worker")
    )
    assert api and all({"time", "level", "process", "message"} <= line.keys() for line in api + worker)
    chunks = [line for line in worker if line.get("job") == trained.job["id"] and "train_chunk" in line["message"]]
    assert len({line["definition"] for line in chunks}) == 3
