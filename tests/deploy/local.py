"""Runs compose.yaml's services as processes, with their own commands, variables and health checks.

Only what a container would have to itself is replaced: host names, ports and folders.
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.deploy import files
from tests.support import packages, servers
from tests.support.samples import ROOT
from tests.support.waiting import until

BLOBS = "/var/lib/keirin/blobs"


def build_api_image(folder):
    """Run the Dockerfile's pip commands in a new venv, on what .dockerignore lets through. Return its bin."""
    context, venv = folder / "context", folder / "venv"
    context.mkdir()
    for name in re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, context / name)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    packages.lend(files.PROJECT["dependency-groups"]["api"], venv)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    env |= {"PATH": f"{venv / 'bin'}{os.pathsep}{env['PATH']}", "PIP_COMPILE": "0"}
    for step in dict.fromkeys(files.instructions("wheel", "RUN") + files.instructions("api", "RUN")):
        if step.startswith("pip "):
            done = subprocess.run(step, shell=True, cwd=context, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
    return venv / "bin"


class _Redis(servers.Redis):
    def __init__(self, stack):
        super().__init__()
        self._stack = stack

    def set_up(self):
        self._stack.swaps |= {"redis:6379": f"{self.host}:{self.port}", "6379": str(self.port)}

    def command(self):
        name, *arguments = self._stack.services["redis"]["command"]
        return [servers.program(name), *arguments, "--bind", self.host, "--port", str(self.port)]

    def answers(self):
        return self._stack.is_healthy("redis")


class _Postgres(servers.Postgres):
    """Does what the image does with its variables: only that user, with that password, gets into that database."""

    def __init__(self, stack):
        super().__init__()
        self._stack = stack

    def set_up(self):
        super().set_up()
        self._stack.swaps |= {"postgres:5432": f"{self.host}:{self.port}", "5432": str(self.port)}
        given = self._stack.services["postgres"]["environment"]
        user, password, name = (given[f"POSTGRES_{key}"] for key in ("USER", "PASSWORD", "DB"))
        script = f"ALTER ROLE {user} PASSWORD '{password}'\nCREATE DATABASE {name}\n"
        single = [self.programs / "postgres", "--single", "-F", "-D", "data", "postgres"]
        subprocess.run(single, input=script.encode(), cwd=self.folder, user=self.user, check=True, capture_output=True)
        (self.folder / "data/pg_hba.conf").write_text("host all all all scram-sha-256\n")

    def command(self):
        return [*super().command(), *self._stack.services["postgres"]["command"][1:]]

    def answers(self):
        return self._stack.is_healthy("postgres")


class LocalCompose:
    def __init__(self, services, folder, *, api_bin):
        self.services, self._folder, self._api_bin = services, folder, api_bin
        self.swaps = {"0.0.0.0": "127.0.0.1", BLOBS: str(folder / "blobs")}
        self.processes = {}

    def __enter__(self):
        with ExitStack() as undo:
            undo.enter_context(_Redis(self))
            undo.enter_context(_Postgres(self))
            undo.callback(self._kill)
            for service in self.services.values():
                self.swaps |= {str(port["target"]): str(servers.free_port()) for port in service.get("ports", ())}
            for name, service in self.services.items():
                if "build" in service:
                    for replica in range(service.get("deploy", {}).get("replicas", 1)):
                        self._start(name, replica)
            for name, replica in self.processes:
                until(lambda name=name, replica=replica: self._has_started(name, replica))
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_):
        self._undo.close()

    def url(self, name):
        (port,) = self.services[name]["ports"]
        return f"http://127.0.0.1:{self.swaps[str(port['target'])]}"

    def exec(self, name, *command, replica=0):
        arguments = list(map(self._local, command))
        return subprocess.run(arguments, env=self._env(name, replica), cwd=self._folder, capture_output=True, text=True)

    def is_healthy(self, name, replica=0):
        form, *test = self.services[name]["healthcheck"]["test"]
        command = {"CMD": test, "CMD-SHELL": ["sh", "-c", *test]}[form]
        return self.exec(name, *command, replica=replica).returncode == 0

    def home(self, name, replica=0):
        return self._folder / f"{name}-{replica}"

    def log(self, name, replica=0):
        return self.home(name, replica).with_suffix(".log")

    def _local(self, text):
        return re.sub(rf"(?<!\w)({'|'.join(map(re.escape, self.swaps))})(?!\w)", lambda m: self.swaps[m[0]], text)

    def _env(self, name, replica):
        service = self.services[name]
        folder = self._api_bin if service.get("build", {}).get("target") == "api" else Path(sys.executable).parent
        return {
            "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
            "KEIRIN_HOME": str(self.home(name, replica)),
            **{variable: self._local(value) for variable, value in service["environment"].items()},
        }

    def _start(self, name, replica):
        command, env = list(map(self._local, self.services[name]["command"])), self._env(name, replica)
        with self.log(name, replica).open("wb") as log:
            self.processes[name, replica] = subprocess.Popen(command, env=env, cwd=self._folder, stdout=log, stderr=log)

    def _has_started(self, name, replica):
        assert self.processes[name, replica].poll() is None, self.log(name, replica).read_text()
        return self.is_healthy(name, replica)

    def _kill(self):
        for process in self.processes.values():
            process.terminate()
        for process in self.processes.values():
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
