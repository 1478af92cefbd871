"""One `keirin api` or `keirin worker`, with a home, a log and a process group of its own."""

import os
import re
import signal
import subprocess
from contextlib import suppress

import psutil

from tests.support.commands import KEIRIN, alive
from tests.support.waiting import until


class Service:
    def __init__(self, name, arguments, *, folder, env, prefix=()):
        self.name, self.home = name, folder / name
        self._command, self._log = [*prefix, KEIRIN, *map(str, arguments)], folder / f"{name}.log"
        self._env = env | {"KEIRIN_HOME": str(self.home), "PGAPPNAME": name}
        self.start()

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )

    def is_running(self):
        return self.process.poll() is None

    def children(self):
        assert self.is_running(), f"{self.name} has exited with {self.process.returncode}:\n{self.log()[-2000:]}"
        return alive(psutil.Process(self.process.pid).children())

    def log(self):
        return self._log.read_text(errors="replace")

    def train_slot(self):
        """The name of its latest train slot, once that has loaded torch."""
        names = re.findall(r'"process": "(\S+)", "message": "training on', self.log())
        return names[-1] if names else None

    def freeze(self):
        processes = self.children()
        os.killpg(self.process.pid, signal.SIGSTOP)
        until(lambda: all(process.status() == psutil.STATUS_STOPPED for process in alive(processes)))

    def wake(self):
        os.killpg(self.process.pid, signal.SIGCONT)

    def kill(self):
        if self.is_running():
            processes = self.children()
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            until(lambda: not alive(processes))

    def exit_code(self):
        until(lambda: not self.is_running())
        return self.process.returncode
