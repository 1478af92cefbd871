"""Starts the process of a user's code, gives it orders, and finds out why it died or hung. No torch is loaded here."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from keirin.errors import InputError
from keirin.plugins import Definition
from keirin.settings import Settings
from keirin.spec.records import JobSettings
from keirin.tuning import channel, tracebacks
from keirin.tuning.channel import Message
from keirin.tuning.output import Output

MARK = "KEIRIN_IN_RUN"  # a variable that tells the process apart

_SECONDS_BETWEEN_LOOKS = 0.1
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# Its input closes however its parent ends. A thread of the process itself could be held up by the user's code.
_GUARD = 'read -r _; kill -s KILL -- "-$1"; rm -rf -- "$2"'


class CodeError(InputError):
    """The user's code failed. The message names its line."""

    def __init__(self, message: str, *, depends_on_machine: bool = False, was_killed: bool = False) -> None:
        super().__init__(message)
        self.depends_on_machine, self.was_killed = depends_on_machine or was_killed, was_killed


@dataclass(frozen=True, kw_only=True)
class Step:
    """How far a run has come."""

    figures: dict[str, float] | None  # of the epoch that it has just ended, if any
    has_returned: bool
    hardware: str
    is_deterministic: bool


class CodeProcess:
    """`on_wait` is called ten times a second while it is waited for, and may raise."""

    def __init__(self, settings: Settings, environment: Mapping[str, str], *, slot: int, threads: int) -> None:
        self.output = Output()
        self.on_wait: Callable[[], None] = lambda: None
        self._settings, self._slot = settings, slot
        # With a fixed hash seed, a set of words has the same order on every worker.
        variables = {"PYTHONHASHSEED": "0", **environment, **dict.fromkeys(_THREAD_VARIABLES, str(threads)), MARK: "1"}
        with ExitStack() as undo:
            self._connection, theirs = Pipe()
            undo.callback(self._connection.close)
            self._progress = undo.enter_context(tempfile.TemporaryFile())
            descriptors = theirs.fileno(), self._progress.fileno()
            with theirs:
                self._child = undo.enter_context(
                    subprocess.Popen(
                        [sys.executable, "-P", "-u", "-m", "keirin.tuning.child", *map(str, descriptors)],
                        env=variables,
                        stdin=subprocess.DEVNULL,
                        stdout=subprocess.PIPE,
                        stderr=subprocess.STDOUT,
                        pass_fds=descriptors,
                        start_new_session=True,  # so that whatever it starts can be ended with it
                    )
                )
            undo.callback(self._child.kill)
            assert self._child.stdout is not None
            os.set_blocking(printed := self._child.stdout.fileno(), False)
            self._printed: list[int] = [printed]  # until its end
            self._scratch: Path = settings.home / "tmp" / f"code-{os.urandom(8).hex()}"
            guard = ["/bin/sh", "-c", _GUARD, "-", str(self._child.pid), str(self._scratch)]
            quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            path = {"PATH": os.environ.get("PATH", os.defpath)}
            undo.enter_context(
                subprocess.Popen(guard, env=path, stdin=subprocess.PIPE, start_new_session=True, **quiet)
            )
            self._undo = undo.pop_all()

    @property
    def is_running(self) -> bool:
        return self._child.poll() is None

    def stop(self) -> None:
        self._undo.close()

    def load(self, archive: bytes, job: JobSettings) -> None:
        assert job.code is not None
        place = {"slot": self._slot, "device": self._settings.device, "scratch": str(self._scratch)}
        self._ask({"function": job.code.function, "seed": job.seed, "threads": job.threads, **place}, archive)

    def start(self, definition: Definition, job: JobSettings, state: bytes | None = None) -> Step:
        """Call the function, up to its loop or, if it has none, its end. Any run before is abandoned."""
        named = {"name": definition.name, "params": definition.params, "max_epochs": definition.last_epoch}
        return Step(**self._ask({"do": "start", "seed": job.seed, "metric": job.metric, **named}, state or b"")[0])

    def train(self) -> Step:
        """One more epoch or, after the last, what follows the loop."""
        return Step(**self._ask({"do": "train"})[0])

    def state(self) -> bytes:
        return self._ask({"do": "state"})[1]

    def variables(self) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = self._ask({"do": "variables"})[0]["variables"]
        return found

    def _ask(self, order: Message, content: bytes = b"") -> tuple[Message, bytes]:
        try:
            try:
                channel.send(self._connection, order, content)
                self._await_reply()
                reply, content = channel.receive(self._connection)
            except (EOFError, ConnectionError):
                raise self._death() from None
            self._read_output()
        except BaseException:
            self.stop()  # it is somewhere within an epoch
            raise
        if "failure" in reply:
            if reply["is_spent"]:
                self.stop()
            raise CodeError(reply["failure"], depends_on_machine=reply["is_out_of_memory"])
        return reply, content

    def _await_reply(self) -> None:
        """Printing and an optimiser's steps are signs of progress. A frozen slot's time does not count."""
        n_steps, still_for, looked_at = "", 0.0, time.monotonic()
        while self._connection not in wait([self._connection, *self._printed], _SECONDS_BETWEEN_LOOKS):
            self.on_wait()
            if not self.is_running:  # a process that it forked may still hold the pipe open
                raise EOFError
            steps_before, (n_steps, _), now = n_steps, self._last_noted(), time.monotonic()
            still_for = 0.0 if self._read_output() or n_steps != steps_before else still_for + min(now - looked_at, 1)
            looked_at = now
            if still_for > self._settings.stall_seconds:
                raise self._hang()

    def _read_output(self) -> bool:
        """Whether there was any. One read takes all that a pipe holds."""
        with suppress(BlockingIOError):
            for descriptor in self._printed:
                self.output.add(printed := os.read(descriptor, 2**20))
                self._printed = [descriptor] if printed else []
                return bool(printed)
        return False

    def _last_noted(self) -> tuple[str, str]:
        n_steps, _, place = os.pread(self._progress.fileno(), 4096, 0).decode(errors="replace").partition(" ")
        return n_steps, place.strip()

    def _at_last_line(self, what: str) -> str:
        self._read_output()
        if line := tracebacks.line_in_dump(self.output.text()):
            return f"{line}: {what}"
        return f"at or after {line}: {what}" if (line := self._last_noted()[1]) else what

    def _hang(self) -> CodeError:
        self._child.send_signal(signal.SIGUSR1)  # it then prints its stack
        time.sleep(5 * _SECONDS_BETWEEN_LOOKS)
        seconds = f"{self._settings.stall_seconds:g} s"
        what = (
            f"it hung: no epoch, optimiser step or output for {seconds}. If it needs longer, set KEIRIN_STALL_SECONDS"
        )
        return CodeError(self._at_last_line(what), depends_on_machine=True)

    def _death(self) -> CodeError:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        code = self._child.returncode
        if code is None:
            return CodeError(self._at_last_line("it closed the pipe to its slot"))
        if code >= 0:
            return CodeError(self._at_last_line(f"its process exited with the code {code}"))
        if -code in (signal.SIGKILL, signal.SIGTERM):
            return CodeError(self._at_last_line("its process was killed, perhaps out of memory"), was_killed=True)
        return CodeError(self._at_last_line(f"its process crashed ({signal.strsignal(-code)})"))
