"""The embedded stack's services are forked from one launcher, and still each have a life and a log of their own."""

import subprocess
import sys

import psutil
import pytest

from keirin import Client, KeirinError
from keirin.runtime.stack import Stack
from keirin.settings import Settings
from tests.support.commands import alive, descendants
from tests.support.waiting import until

TOKEN = "a-token-for-this-test-alone-0123456789"


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "stack", token=TOKEN)


def launcher_of(stack):
    return psutil.Process(stack._launcher.pid)


def complaint(stack):
    try:
        stack.check()
    except KeirinError as error:
        return str(error)
    return None


def services_of(stack, n_slots):
    """The API's process and the supervisor, once every slot has reported."""
    with Client(stack.url, TOKEN) as client:
        until(lambda: len(client._api.json("GET", "/v1/workers")["items"]) == n_slots)
    services = {"api" if child.net_connections("inet") else "worker": child for child in launcher_of(stack).children()}
    assert len(services) == 2  # so only the API holds its socket
    return services


def test_a_stack_that_never_runs_leaves_no_process():
    with Stack() as stack:
        launcher = launcher_of(stack)
    assert not launcher.is_running()


@pytest.mark.parametrize("name", ["api", "worker"])
def test_a_service_that_dies_is_named_and_the_rest_end_with_the_stack(settings, name):
    with Stack() as stack, stack.running(settings, n_workers=1, queues=["schedule"]):
        services = services_of(stack, 1)
        processes = [launcher_of(stack), *descendants(stack._launcher)]
        assert complaint(stack) is None
        services[name].kill()
        until(lambda: complaint(stack))
        assert complaint(stack) == f"The {name} service stopped. Its log is {settings.home}/logs/{name}.log"
    until(lambda: not alive(processes))


def test_a_service_that_cannot_start_has_its_last_words_quoted(settings):
    settings.folder().joinpath("keirin.db").write_text("no database " * 100)
    with Stack() as stack, stack.running(settings, n_workers=1):
        until(lambda: complaint(stack))
        assert " service stopped: Cannot open the database " in complaint(stack)


def test_a_launcher_that_cannot_start_has_its_last_words_quoted(settings, tmp_path, monkeypatch):
    (tmp_path / "keirin").mkdir()
    (tmp_path / "keirin" / "__init__.py").write_text("raise SystemExit('This install is broken.')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with Stack() as stack, stack.running(settings, n_workers=1):
        until(lambda: complaint(stack))
        assert complaint(stack) == "The services' launcher stopped: This install is broken."


def test_what_an_import_prints_is_not_taken_for_a_services_end(settings, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('A site hook was loaded.', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with Stack() as stack, stack.running(settings, n_workers=1, queues=["schedule"]):
        services_of(stack, 1)
        assert complaint(stack) is None


@pytest.mark.parametrize("closed", [[0], [0, 1, 2]])
def test_a_program_without_standard_streams_can_run_a_stack(settings, closed):
    script = f"""
import os, pathlib
from keirin import Client
from keirin.settings import Settings
from keirin.runtime.stack import Stack

settings = Settings(home=pathlib.Path({str(settings.home)!r}), token={TOKEN!r})
for descriptor in {closed}:
    os.close(descriptor)
with Stack() as stack, stack.running(settings, n_workers=1, queues=["schedule"]):
    with Client(stack.url, settings.token) as client:
        client._api.check = stack.check
        client._api.json("GET", "/v1/workers")
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


@pytest.mark.skipif(not psutil.LINUX, reason="it reads the processes' memory maps")
def test_only_the_supervisor_and_its_train_slots_load_torch(settings):
    def has_torch(process):
        return any("libtorch" in mapped.path for mapped in process.memory_maps())

    with Stack() as stack, stack.running(settings, n_workers=2, queues=["train", "schedule"]):
        services = services_of(stack, 3)
        assert not any(map(has_torch, [launcher_of(stack), services["api"], *services["api"].children()]))
        assert sorted(map(has_torch, services["worker"].children())) == [False, True, True]
        assert launcher_of(stack).num_threads() == 1


def test_the_launcher_imports_no_service_nor_what_is_unsafe_to_fork():
    script = "import sys, threading, keirin.runtime.launcher as l; l._import_shared()"
    script += "; print(threading.active_count(), *sys.modules)"
    n_threads, *modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert n_threads == "1" and "sqlalchemy" in modules
    assert not {"keirin_api", "keirin_worker", "torch", "pyarrow"} & set(modules)
