"""The commands and the client's methods that name, list and alias."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

import keirin
from keirin import Client
from tests.support import samples
from tests.support.commands import invoke

QUICK = samples.trees_spec(max_epochs=1)


@pytest.fixture
def run(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KEIRIN_URL", url)
    samples.csv_file(tmp_path)

    def printed(*arguments, code=0):
        done = invoke(*arguments, code=code)
        return done.stderr if code else done.stdout

    return printed


def fitted(run, *flags, **spec):
    Path("spec.json").write_text(json.dumps(spec or QUICK))
    return json.loads(run("fit", "binary.csv", "--spec", "spec.json", "--folds", 1, "--json", *flags))


def cells(table):
    return [re.split(r"(?<=\S)  +", line) for line in table.splitlines()[1:]]


def test_lists_show_the_name_data_and_label_and_fold_stages_under_their_job(run):
    job = fitted(run, "--name", "Two steps", "--tag", "a", "--tag", "b", "--priority", 7, stages=[QUICK] * 2)
    assert job["priority"] == 7

    whole, *stages = cells(run("jobs", "--tag", "a", "--tag", "b", "--status", "succeeded", "--label", "label"))
    assert (whole[0], whole[4:7], whole[-1]) == (job["id"], ["Two steps", "binary.csv", "label"], "a, b")
    assert [(row[0], row[4]) for row in stages] == [
        (f"  {one}", f"stage {n}") for n, one in enumerate(job["children"], 1)
    ]
    assert (
        cells(run("jobs", "--parent", job["id"][:-3], "--status", "failed")) == cells(run("jobs", "-q", "three")) == []
    )
    assert "stage 2" in run("status", job["id"])

    assert run("update", job["dataset"], "--name", "Spring") == f"{job['dataset']}: updated.\n"
    assert cells(run("datasets", "-q", "spring"))[0][3:] == ["Spring", "600", "label", "binary"]
    assert cells(run("models", "-q", job["model"]))[0][3:6] == ["Two steps", "binary.csv", "label"]
    run("update", job["id"], "--name", "", "--tag", "", "--priority", -2)
    assert [Client().get(job)[key] for key in ("name", "tags", "priority")] == [None, [], -2]
    assert "tags: Unknown key" in run("update", job["model"], "--tag", "a", code=2)


def test_the_start_of_an_id_will_do_if_no_other_starts_like_it(run):
    before = datetime.now(UTC).replace(microsecond=0)
    first, second = fitted(run), fitted(run)
    start = first["id"][:16]
    assert json.loads(run("status", start, "--json")) == first
    assert run("predict", start, "binary.csv") == run("predict", first["model"][:16], "binary.csv")
    assert "Several jobs start with job_0," in run("delete", start, "job_0", code=2)
    assert "no job whose id starts with job_Z." in run("logs", "job_Z", code=2)

    times = [datetime.fromisoformat(line.split()[0]) for line in run("logs", start).splitlines()]
    assert before <= times[0] <= times[-1] <= datetime.now(UTC)
    assert run("delete", start) == f"{first['id']}: deleted.\n" and Client().get(second) == second


def test_a_model_is_packed_imported_aliased_used_by_its_alias_and_rolled_back(run):
    job = fitted(run, "--out", "saved")
    packed, imported = run("pack", job["id"]).strip(), run("import", "saved", "--name", "Copy").strip()
    assert Client().get(packed)["job"] == job["id"] and "has none named" in run("pack", job["id"], "absent", code=2)

    assert run("alias", "set", "live", job["id"]) == f"live: {job['model']}\n"
    assert run("alias", "set", "live", imported[:20]) == f"live: {imported}\n"
    assert cells(run("models", "-q", "live"))[0][3:5] == ["Copy", "live"]
    for command in (["predict"], ["evaluate"], ["compare", "saved"], ["compare", packed]):
        assert (
            run(*command, "live", "binary.csv").replace("live", "saved").split()
            == run(*command, "saved", "binary.csv").split()
        )
    run("download", "live", "--out", "again")
    assert keirin.load("again").manifest == keirin.load("saved").manifest
    assert Client().predict("live", "binary.csv") == Client().predict(imported, "binary.csv")
    assert "has the alias" in run("delete", imported, code=2)
    assert "Only nets of images" in run("fit", "binary.csv", "--start-from", "live", code=2)

    assert run("alias", "rollback", "live") == f"live: {job['model']}\n"
    history = cells(run("alias", "list", "live"))
    assert [row[1] for row in history] == [job["model"], imported, job["model"]] and history[0][-1] == "rollback"
    assert cells(run("alias", "list")) == history[:1]
    assert "cannot be an alias" in run("alias", "set", "../jobs", imported, code=2)
    run("alias", "delete", "live")
    assert 'no such folder or zip. There is no alias "live"' in run("predict", "live", "binary.csv", code=2)


def test_a_folder_goes_before_an_alias_of_the_same_name(run):
    fitted(run, "--out", "twin")
    run("alias", "set", "twin", fitted(run, "--label", "height")["id"])
    assert run("predict", "twin", "binary.csv").startswith("prediction,probability_no")
    run("alias", "delete", "twin")


def test_fit_in_python_names_its_job_and_whoami_tells_the_scopes(run, url):
    keirin.fit("binary.csv", spec=QUICK, folds=1, server=url, name="From Python", tags="solo", priority=1)
    (job,) = Client().jobs(tag="solo", status="succeeded", parent="none")
    assert (job["name"], job["tags"], job["priority"]) == ("From Python", ["solo"], 1)
    assert re.search(r"owner +ada\nscopes +predict, read, write\n", run("whoami"))
    assert "KEIRIN_WEBHOOK_HOSTS" in run("fit", "binary.csv", "--webhook", url, code=2)
