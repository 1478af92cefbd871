"""The paths for macOS and Windows, taken on Linux: a hook in every Python process makes it look like the other."""

import json
import subprocess
import sys

import psutil
import pytest

from keirin import Client
from keirin.runtime.stack import Stack
from keirin.settings import Settings
from tests.acceptance.test_stack import TOKEN, complaint, services_of
from tests.support import pictures, samples
from tests.support.commands import alive, descendants
from tests.support.inline import Inline
from tests.support.waiting import until

AS_MACOS = "import keirin.runtime.system as system; system.IS_MAC = True"
AS_WINDOWS = """
import os, signal, subprocess, sys, tempfile  # the standard library has a Windows side of its own
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "tty", "pty", "grp", "uvloop", "gunicorn"]))
del os.pread, os.O_NONBLOCK, os.fork, os.killpg, os.sched_getaffinity, os.mkfifo, signal.SIGUSR1, signal.SIGALRM
"""


@pytest.fixture
def in_every_process(tmp_path, monkeypatch):
    def install(code):
        (tmp_path / "hook").mkdir()
        (tmp_path / "hook" / "sitecustomize.py").write_text(code)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "hook"), prepend=":")

    return install


def python(script, *arguments):
    done = subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A table, and the folder of a model of trees that was trained on it."""
    folder = tmp_path_factory.mktemp("models")
    stack = Inline(Settings(home=folder / "home"))
    (folder / "trees").mkdir()
    for name, content in stack.files(stack.race(samples.trees_spec(2))).items():
        (folder / "trees" / name).write_bytes(content)
    stack.store.close()
    return samples.csv_file(folder), folder / "trees"


def test_on_macos_services_and_slots_are_spawned_and_race_alike(server, folder, tmp_path, in_every_process):
    spec = samples.small_spec(2, max_epochs=2)
    expected = server.client.wait(server.client.submit(server.client.upload("binary.csv"), spec))["winner"]
    in_every_process(AS_MACOS)
    settings = Settings(home=tmp_path / "stack", token=TOKEN)
    with Stack() as stack, stack.running(settings, n_workers=1, queues=["train", "prepare", "schedule"]):
        services = services_of(stack, 3)
        assert all(f"keirin_{name}" in process.cmdline() for name, process in services.items())
        slots = [child for child in services["worker"].children() if "--multiprocessing-fork" in child.cmdline()]
        assert len(slots) == 3
        min(slots, key=lambda slot: slot.pid).kill()
        with Client(stack.url, TOKEN) as client:
            winner = client.wait(client.submit(client.upload("binary.csv"), spec))["winner"]
        assert (winner["name"], winner["test"]) == (expected["name"], expected["test"])
        processes = descendants(psutil.Process(stack._launcher.pid))
    until(lambda: not alive(processes))


def test_a_slot_that_always_dies_as_it_starts_ends_the_worker(tmp_path, in_every_process):
    in_every_process("")
    (tmp_path / "hook" / "torch.py").write_text("import os; os._exit(134)")
    with Stack() as stack, stack.running(Settings(home=tmp_path / "stack"), n_workers=1, queues=["train"]):
        until(lambda: complaint(stack))
        assert "The train worker died 5 times as it started, with exit code 134." in complaint(stack)


def test_on_macos_torch_keeps_to_one_thread_if_trees_were_loaded_first(models, in_every_process, monkeypatch):
    in_every_process(AS_MACOS)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    script = """
import sys, keirin
from keirin.runtime import openmp
model = keirin.load(sys.argv[2])
model.predict(sys.argv[1])
import torch
print(torch.get_num_threads(), openmp.torch_threads(8))
torch.set_num_threads(2)
keirin.load(sys.argv[2]).predict(sys.argv[1])
print(torch.get_num_threads())
"""
    assert python(script, *models) == ["1 1", "1"]


def test_on_windows_a_model_predicts_data_is_inspected_and_the_client_works(models, server, folder, in_every_process):
    samples.frame().to_excel("book.xlsx", index=False)
    archive = pictures.write_tar(folder / "pictures.tar.gz", pictures.images(), "gz")
    in_every_process(AS_WINDOWS)
    script = """
import json, sys, keirin
from click.testing import CliRunner
from keirin_cli.listing import LISTED
from keirin_cli.main import main

table, model, archive, url, token = sys.argv[1:]
print(len(keirin.load(model).predict(table)))
client = keirin.Client(url, token)
dataset = client.upload(table)
client.delete(dataset)
print(dataset["status"])
for words in (["predict", model, "book.xlsx"], ["inspect", table], ["inspect", archive], ["doctor"]):
    done = CliRunner().invoke(main, words, catch_exceptions=False)
    assert done.exit_code == 0, done.output
said = {name: CliRunner().invoke(main, [name, "--help"], catch_exceptions=False).stderr for name in LISTED}
print(json.dumps({name: text for name, text in said.items() if text}))
for train in (lambda: keirin.fit(table), lambda: keirin.tune(lambda run: None, {"a": [1]}, maximize="a")):
    try:
        train()
    except keirin.InputError as error:
        print(error)
"""
    n_rows, status, refusals, *of_python = python(script, *models, archive, server.url, server.env["KEIRIN_TOKEN"])
    advice = "needs Linux or macOS. On Windows, use WSL."
    refused = ("fit", "tune", "serve", "up", "api", "worker", "flower", "token")
    assert (n_rows, status, of_python) == ("600", "ready", [f"Training {advice}"] * 2)
    assert json.loads(refusals) == {name: f"Error: `keirin {name}` {advice}\n" for name in refused}
