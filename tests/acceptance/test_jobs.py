"""The commands that look at and steer jobs, on real workers in the middle of a race."""

import json
import re

from tests.support.commands import contents, invoke, started
from tests.support.waiting import until


def read_to(stream, text):
    return next(line for line in stream if text in line)


def test_a_race_is_listed_paused_resumed_and_cancelled_while_it_is_watched(server, endless_job):
    job, client, env = endless_job, server.client, server.env
    with started("watch", job, env=env) as watch:
        read_to(watch.stderr, ": epoch ")
        assert invoke("pause", job, env=env).stdout == f"{job}: paused.\n"
        read_to(watch.stderr, "Job paused.")
        until(lambda: {d["status"] for d in client.definitions(job)} == {"waiting"})
        n_epochs = client.get(job)["epochs_trained"]

        assert re.search(
            rf"^{job} +paused +\S+ \S+ +{n_epochs} +binary.csv +label$", invoke("jobs", env=env).stdout, re.M
        )
        status = invoke("status", job, env=env).stdout
        assert status.startswith(f"{job}: paused.") and re.search(r"^learns +\d+ +\S+ +waiting", status, re.M)
        assert invoke("logs", job, env=env).stdout.count(": epoch ") == n_epochs
        with started("watch", job, env=env) as late:
            assert late.stderr.readline() == "Job paused.\n"
        assert client.get(job)["epochs_trained"] == n_epochs

        assert invoke("resume", job, env=env).stdout == f"{job}: running.\n"
        read_to(watch.stderr, "Job running.")
        read_to(watch.stderr, ": epoch ")
        assert invoke("cancel", job, env=env).stdout == f"{job}: cancelled.\n"
        assert watch.stderr.read().endswith("Error: The job was cancelled.\n") and watch.wait() == 1

    assert {d["status"] for d in client.definitions(job)} == {"cancelled"}
    assert "cannot be resumed" in invoke("resume", job, env=env, code=2).stderr
    assert "has no model" in invoke("download", job, env=env, code=2).stderr
    assert len(client.predict(client.pack(job), "binary.csv")) == 600


def test_a_running_job_can_be_deleted_and_the_workers_go_on(server, endless_job):
    job, client = endless_job, server.client
    dataset = client.get(job)["dataset"]
    with started("logs", "--follow", job, env=server.env) as logs:
        read_to(logs.stdout, ": epoch ")
        assert f"Job {job} still needs" in invoke("delete", dataset, env=server.env, code=2).stderr
        assert invoke("delete", job, dataset, env=server.env).stdout == f"{job}: deleted.\n{dataset}: deleted.\n"
        assert logs.communicate()[1] == "" and logs.returncode == 0
    assert job not in invoke("jobs", "--json", env=server.env).stdout
    following = client.submit(client.upload("binary.csv"), race={"max_epochs": 1}, definitions=[{}])
    assert client.wait(following)["status"] == "succeeded"


def test_a_finished_job_shows_its_result_and_gives_its_model(server, trained, folder):
    job, env = trained.job, server.env
    assert json.loads(invoke("status", job["id"], "--json", env=env).stdout) == job
    for command in ("status", "watch"):
        shown = invoke(command, job["id"], env=env).stdout
        assert f"Winner: {job['winner']['name']}," in shown and shown.endswith(f"Model: {job['model']}\n")
    assert "keirin predict copy DATA" in invoke("download", job["model"], "--out", "copy", env=env).stdout
    assert contents("copy") == {
        n: file for n, file in contents(trained.folder).items() if not n.endswith((".csv", ".html"))
    }


def test_another_owners_token_sees_nothing_and_works_until_it_is_revoked(server, trained):
    token = invoke("token", "create", "--owner", "grace", env=server.env).stdout.strip()
    theirs = server.env | {"KEIRIN_TOKEN": token}
    assert json.loads(invoke("jobs", "--json", env=theirs).stdout) == []
    invoke("status", trained.job["id"], env=theirs, code=2)

    listed = invoke("token", "list", env=server.env).stdout
    assert token not in listed
    invoke("token", "revoke", re.search(r"^(\S+) +grace", listed, re.M)[1], env=server.env)
    assert "unknown or revoked" in invoke("jobs", env=theirs, code=2).stderr
