"""Torch takes seconds to load and hundreds of megabytes, so only what trains or predicts may load it."""

import subprocess
import sys
from contextlib import ExitStack, suppress

import psutil
import pytest

from keirin import Client, ServerError
from tests.support import samples
from tests.support.commands import descendants, keirin, started
from tests.support.servers import free_port
from tests.support.waiting import until


def test_importing_keirin_and_opening_a_model_load_no_torch(trained):
    script = "import sys, keirin; keirin.fit, keirin.Client, keirin.load(sys.argv[1]).classes_; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, trained.folder], text=True).split()
    assert "keirin.sdk.fitting" in modules and "torch" not in modules


def test_inspect_loads_no_torch(folder):
    timings = keirin("inspect", "binary.csv", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip() for line in timings.splitlines()}
    assert "keirin.data.profiling.describe" in modules and "torch" not in modules


@pytest.mark.skipif(not psutil.LINUX, reason="it reads the processes' memory maps")
def test_with_each_service_run_alone_only_training_and_predicting_load_torch(folder):
    port, token = free_port(), "a-token-for-this-test-alone-0123456789"
    commands = {
        "api": ["api", "--port", port],
        "light": ["worker", "--queues", "schedule,prepare"],
        "heavy": ["worker", "--queues", "train,predict", "--workers", 1],
    }
    with ExitStack() as stack:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": None, "env": {"KEIRIN_TOKEN": token}}
        services = {name: stack.enter_context(started(*command, **quiet)) for name, command in commands.items()}
        client = stack.enter_context(Client(f"http://127.0.0.1:{port}", token))
        until(lambda: answers(client))
        job = client.wait(client.submit(client.upload("binary.csv"), samples.small_spec()))
        assert len(client.predict(job, "binary.csv")) == 600
        assert {name for name, process in services.items() if has_torch(process)} == {"heavy"}


def answers(client):
    with suppress(ServerError):
        return client.jobs() == []
    return False


def has_torch(service):
    processes = [psutil.Process(service.pid), *descendants(service)]
    return any("libtorch" in mapped.path for process in processes for mapped in process.memory_maps())
