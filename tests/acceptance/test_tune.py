"""`keirin tune` and `keirin.tune`, as a user runs them."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest
from safetensors.torch import load_file

from tests.support import commands
from tests.support.commands import alive, descendants, invoke, keirin, started
from tests.support.own_code import small_examples
from tests.support.waiting import until

TWO = [{"width": 16, "dropout": 0.1, "lr": lr} for lr in (0.02, 0.01)]
SHORT = {"definitions": [{"params": params} for params in TWO], "race": {"max_epochs": 4, "eta": 2}}


@pytest.fixture
def examples(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := small_examples(tmp_path / "examples"))
    (folder / "short.json").write_text(json.dumps(SHORT))
    return folder


def python(script, **options):
    done = subprocess.run([sys.executable, *script], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_plain_script_races_into_a_folder_and_its_winner_trains_the_same_without_a_race(examples):
    done = keirin("tune", "tune_pytorch.py:train", "--spec", "tune_pytorch.yaml", "--maximize", "accuracy", "--json")
    winner, out = json.loads(done.stdout)["winner"], examples / "tuned"
    assert winner["validation"]["accuracy"] > 0.78 and ": epoch 1, accuracy 0." in done.stderr
    assert {path.name for path in out.iterdir()} == {"params.json", "state.safetensors", "report.csv", "report.html"}
    assert json.loads((out / "params.json").read_text()) == winner["params"]
    assert load_file(out / "state.safetensors")["net.0.bias"].shape == (winner["params"]["width"],)

    again = f"""
        import json, keirin, torch, tune_pytorch
        torch.set_num_threads(1)
        tune_pytorch.train(run := keirin.Run({winner["params"]}, name={winner["name"]!r}, max_epochs=9))
        print(json.dumps(run.reports))
    """
    assert json.loads(python(["-c", textwrap.dedent(again)]))[winner["members"][0]["epoch"] - 1] == winner["validation"]


def test_the_scikit_learn_example_prints_its_best_parameters(examples):
    params, score = python(["tune_sklearn.py"]).rsplit(" ", 1)
    assert "max_leaf_nodes" in params and float(score) > 0.8


@pytest.mark.parametrize(("name", "metric"), [("lightning", "accuracy"), ("hugging_face", "eval_accuracy")])
def test_a_callback_keeps_the_whole_schedule_across_a_restart(examples, name, metric):
    arguments = ("tune", f"tune_{name}.py:train", "--spec", "short.json", "--maximize", metric)
    assert "equals an unbroken one, up to epoch 4" in keirin(*arguments, "--check").stdout
    job = json.loads(keirin(*arguments, "--workers", 1, "--json").stdout)
    assert job["epochs_trained"] == 5 and job["winner"]["validation"][metric] > 0.7


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("", "", None),
        ("optimizer=optimizer, ", "", "Not kept: optimizer (AdamW)"),
        (", scheduler=scheduler", "", "Not kept: scheduler (CosineAnnealingLR)"),
        ("shuffle=True", "shuffle=True, generator=torch.Generator()", "Not kept: loader.generator (Generator)"),
        ("shuffle=True", "shuffle=True, num_workers=1, persistent_workers=True", "loader's persistent workers"),
        (
            "    loader =",
            "    net[0].bias.data += __import__('os').getpid() / 1e6\n    loader =",
            "unbroken runs differ",
        ),
    ],
    ids=["whole", "optimiser", "scheduler", "generator", "workers", "chance"],
)
def test_check_names_what_was_not_kept(examples, old, new, named):
    script = examples / "tune_pytorch.py"
    script.write_text(script.read_text().replace(old, new))
    arguments = ("tune", "tune_pytorch.py:train", "--spec", "short.json", "--maximize", "accuracy", "--check")
    printed = invoke(*arguments, code=1 if named else 0).stdout
    assert (named or "equals an unbroken one") in printed and "resets" not in printed
    assert not (examples / "tuned").exists()


UNGUARDED = """
import json, sys, time, warnings
from pathlib import Path
import keirin, torch

DATA = torch.arange(4.0)

class Net(torch.nn.Linear):
    pass

def train(run):
    net = Net(4, 1)
    for epoch in run.epochs(net=net):
        while epoch == 3 and not Path("go").exists():
            Path("waiting").touch()
            time.sleep(0.02)
        net.bias.data += 1 / run.params["x"]
        run.report(loss=(net(DATA) - 9).abs())

spec = {"race": {"max_epochs": 4, "policy": "none", "epochs_per_chunk": 1}}
with warnings.catch_warnings(record=True) as caught:
    result = keirin.tune(train, {"x": [0, 1]}, minimize="loss", spec=spec, workers=1)
(net := Net(4, 1)).load_state_dict(result.state["net"])
statuses, loss = [one["status"] for one in result.leaderboard], (net(DATA) - 9).abs().item()
print(json.dumps([result.params, result.score == loss, statuses, str(caught[0].message), result.job["id"]]))
"""


def test_a_script_needs_no_guard_and_goes_on_after_ctrl_c(tmp_path, home):
    (tmp_path / "script.py").write_text(UNGUARDED)
    options = {"cwd": tmp_path, "stderr": subprocess.DEVNULL}
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([sys.executable, "script.py"], **options) as process:
        until((tmp_path / "waiting").exists)
        family = descendants(process)
        process.send_signal(signal.SIGINT)
    until(lambda: not alive(family))
    (interrupted,) = (path.read_text() for path in home.glob("fits/*/under-way"))

    (tmp_path / "go").touch()
    params, is_exact, statuses, warning, job = json.loads(python(["script.py"], cwd=tmp_path))
    assert (params, is_exact, statuses, job) == ({"x": 1}, True, ["completed", "failed"], interrupted)
    assert warning.startswith("1 of 2 definitions failed.") and "script.py, line 17: ZeroDivisionError" in warning
    assert list((home / "fits").iterdir()) == []


def test_time_ends_a_search_that_would_go_on(folder):
    (folder / "f.py").write_text("def f(run):\n    return run.params['x']")
    (folder / "spec.yaml").write_text("search: {space: {x: {float: [0, 1]}, y: {float: [0, 1]}}}")
    done = keirin("tune", "f.py:f", "--spec", "spec.yaml", "--maximize", "x", "--time", "8s", "--workers", 1)
    assert "Winner: f-" in done.stdout and "The result is in tuned." in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--maximize", "x"], "Write it like train.py:train"),
        (["absent.py:train", "--maximize", "x"], "absent.py: there is no such file"),
        (["tune_pytorch.py:train"], "either maximize or minimize"),
        (["tune_pytorch.py:train", "--maximize", "x", "--out", "."], "a result needs a folder of its own"),
    ],
)
@pytest.mark.everyday
def test_bad_input_is_refused_before_anything_runs(examples, arguments, message):
    server = {"KEIRIN_URL": "http://127.0.0.1:1"}  # which is never asked
    assert message in invoke("tune", "--spec", "short.json", *arguments, code=2, env=server).stderr


def test_on_a_server_the_folder_or_a_notebooks_function_travels_and_logs_has_the_output(examples, tmp_path):
    with commands.up(tmp_path / "server", workers=1, allow_code=1) as server:
        arguments = ("tune", "tune_pytorch.py:train", "--spec", "short.json", "--maximize", "accuracy", "--json")
        assert "--scope code" in invoke(*arguments, code=2, env=server.env).stderr
        env = server.env | {"KEIRIN_TOKEN": invoke("token", "create", "--scope", "code", env=server.env).stdout.strip()}
        env["KEIRIN_HOME"] = str(tmp_path / "client")

        script = examples / "tune_pytorch.py"
        script.write_text(script.read_text() + "\nprint('\\x1b]0;x\\a from', __file__)\n")
        with started(*arguments, env=env) as process:
            job = json.loads(process.communicate()[0])
        assert f"| \\x1b]0;x\\x07 from {tmp_path / 'server'}" in invoke("logs", job["id"], env=env).stdout
        assert "lr " in invoke("status", job["id"], env=env).stdout
        assert "accuracy 0." in invoke("jobs", env=env).stdout
        invoke("download", job["id"], "--out", "again", env=env)
        assert (examples / "again/state.safetensors").read_bytes() == (
            examples / "tuned/state.safetensors"
        ).read_bytes()

        (examples / "helper.py").write_text("OFFSET = 2")
        cell = """
            import helper, keirin, os
            train = lambda run: run.params["x"] + helper.OFFSET
            result = keirin.tune(train, {"x": [1, 5]}, maximize="y", server=os.environ["KEIRIN_URL"])
            print(result.score, result.state)
        """
        assert python(["-c", textwrap.dedent(cell)], env=os.environ | env) == "7.0 {}\n"
