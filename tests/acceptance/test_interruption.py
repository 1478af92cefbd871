"""However a race is stopped, no process is left, and it goes on to the model of an undisturbed run."""

import json
import re
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import plugins, samples
from tests.support.commands import alive, contents, descendants, keirin, listening, started, up
from tests.support.waiting import until


@pytest.fixture(scope="module")
def race(tmp_path_factory):
    """Each worker that is told to stall does so in its fourth epoch, and the race has 36."""
    folder = tmp_path_factory.mktemp("race")
    module = Path(__file__).with_name("stalling_loss.py")
    plugins.install(folder, "stalling", {"keirin.losses": {"stalling": "stalling_loss:Stalling"}}, [module])

    params = {"widths": [24, 24], "dropout": 0.2, "batch_norm": True}
    definitions = [samples.definition(name, loss="stalling") | {"params": params} for name in "abc"]
    spec = {"definitions": definitions, "race": {"policy": "none", "max_epochs": 12, "epochs_per_chunk": 1}}
    (folder / "spec.json").write_text(json.dumps(spec))
    data = samples.csv_file(folder)
    command = ["fit", data, "--spec", folder / "spec.json", "--folds", 1, "--json"]
    env = {"PYTHONPATH": str(folder), "KEIRIN_HOME": str(folder / "home")}
    job = json.loads(keirin(*command, "--workers", 1, cwd=folder, env=env).stdout)
    return SimpleNamespace(plugins=folder, data=data, spec=spec, command=command, job=job, model=model_in(folder))


@pytest.fixture
def stall_flag(race, folder, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(race.plugins))
    monkeypatch.setenv("STALL_FLAG", str(folder / "stalled"))
    return folder / "stalled"


def model_in(folder):
    return {name: content for name, content in contents(folder / "model").items() if "report" not in name}


def epochs_done_before(stderr):
    return int(match[1]) if (match := re.search(r"Going on after (\d+) epochs; --fresh starts over", stderr)) else 0


def test_fit_goes_on_after_ctrl_c_sigterm_and_kill_9(race, stall_flag, folder, home, monkeypatch):
    progress = []
    for number, code in [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]:
        with started(*race.command, "--workers", 2) as process:
            until(lambda: stall_flag.exists() or process.poll() is not None)
            said = next(line for line in process.stderr if "Going on" in line or ": epoch " in line)
            services = descendants(process)
            assert listening(services) == {"127.0.0.1"}
            process.send_signal(number)
            assert process.wait() == code
            stdout, stderr = process.stdout.read(), process.stderr.read()
        if number == signal.SIGKILL:
            until(lambda: not alive(services))  # noqa: B023 - called at once
        else:
            assert not alive(services)
            assert stderr.endswith("Stopped. The same command goes on from here.\n")
        assert stdout == "" and "Traceback" not in stderr and "Job paused" not in stderr
        assert not (folder / "model").exists()
        progress.append(epochs_done_before(said))
        stall_flag.unlink()

    monkeypatch.delenv("STALL_FLAG")
    done = keirin(*race.command, "--workers", 1)
    assert 0 == progress[0] < progress[1] < progress[2] < epochs_done_before(done.stderr)
    job = json.loads(done.stdout)
    assert (job["winner"], job["epochs_trained"], job["reproducible"]) == (race.job["winner"], 36, True)
    assert model_in(folder) == race.model
    assert not any((home / "fits").iterdir())


def test_up_restarts_with_its_jobs_and_tokens(race, stall_flag, folder, home, monkeypatch):
    with up(home, workers=1) as first:
        job = first.client.submit(first.client.upload(race.data, folds=1), race.spec)
        until(stall_flag.exists)
        assert first.client.get(job)["epochs_trained"] == 3
        services = descendants(first.process)
        assert listening(services) == {"127.0.0.1"}
        assert "Another `keirin up` is using" in keirin("up", "--port", 0, code=2).stderr
        first.process.send_signal(signal.SIGINT)
        assert first.process.wait() == 0 and not alive(services)
    assert "Cannot reach Keirin" in keirin("jobs", env=first.env, code=1).stderr

    monkeypatch.delenv("STALL_FLAG")
    with up(home, workers=1) as second:
        assert second.client.wait(job)["winner"] == race.job["winner"]
        keirin("download", job["id"], env=first.env | {"KEIRIN_URL": second.url})
    assert model_in(folder) == {name: content for name, content in race.model.items() if name != "validation.csv"}


def test_on_a_server_ctrl_c_pauses_the_job_and_only_a_cancel_or_fresh_makes_another(server, endless_spec):
    def interrupted(*options):
        with started("fit", "binary.csv", "--spec", "endless.json", *options, env=server.env) as process:
            job_id = next(line.split()[1] for line in process.stderr if " runs on " in line)
            next(line for line in process.stderr if ": epoch " in line)
            process.send_signal(signal.SIGINT)
            process.communicate()
        assert process.returncode == 130 and server.client.get(job_id)["status"] == "paused"
        return job_id

    drop = ["--drop", "width", "--drop", "colour"]
    first = interrupted(*drop)
    assert interrupted("--drop", "colour", "--drop", "width") == first
    server.client.cancel(first)
    second = interrupted(*drop)
    third = interrupted(*drop, "--fresh")
    assert len({first, second, third}) == 3
    assert server.client.get(second)["status"] == "cancelled"
