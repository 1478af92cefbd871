"""The embedded stack: the API and the workers as processes on loopback, gone when the one that started them is."""

import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING

from keirin.errors import InputError, KeirinError
from keirin.runtime import parent_watch, redis_url, system
from keirin.settings import Settings

if TYPE_CHECKING:
    from keirin.runtime.launcher import Service

QUEUES = ("schedule", "prepare", "predict", "train")

_SECONDS_TO_EXIT = 3
_LONGEST_NEWS = 4096


def listen(host: str, port: int, *, flag: str = "--port") -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(f"Cannot listen on port {port}: {cause}. Choose another with {flag}.") from None
    # Connections inherit it. One made before the server is up would otherwise wait 40 ms for every answer.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def exclusive(folder: Path) -> Iterator[bool]:
    """Lock a folder against other stacks. False if one has it, or has just removed it."""
    system.require_posix("Training")
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = os.path.samestat(os.fstat(descriptor), folder.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        yield is_ours
    finally:
        os.close(descriptor)


class Stack:
    """A context manager, within which the services can be `running` once.

    Entering it starts their imports, which need no settings. So enter it as early as can be.
    """

    def __init__(self, *, port: int = 0, flower_port: int | None = None) -> None:
        system.require_posix("Training")
        self._ports = {"api": (port, "--port")}
        if flower_port is not None:
            self._ports["flower"] = (flower_port, "--flower-port")
        self._sockets: dict[str, int] = {}  # as the launcher numbers them
        self._logs: dict[str, Path] = {}
        self._endings = b""
        self._undo = ExitStack()
        self.url = self.flower_url = ""

    def __enter__(self) -> "Stack":
        with ExitStack() as undo, ExitStack() as handed_over:
            for _ in range(3):  # any standard descriptor that is closed, since the launcher's own would replace it
                handed_over.callback(os.close, os.open(os.devnull, os.O_RDONLY))
            # Sockets are opened here, so that their ports are known at once and early requests wait in the backlog.
            urls = {}
            for name, (port, flag) in self._ports.items():
                listener = handed_over.enter_context(listen("127.0.0.1", port, flag=flag))
                self._sockets[name], urls[name] = listener.fileno(), f"http://127.0.0.1:{listener.getsockname()[1]}"
            self.url, self.flower_url = urls["api"], urls.get("flower", "")
            watched, held = os.pipe()
            handed_over.callback(os.close, watched)
            self._lifeline = undo.enter_context(FileIO(held, "w"))
            heard, told = os.pipe()  # not its stdout, to which any import may print
            handed_over.callback(os.close, told)
            self._news = undo.enter_context(FileIO(heard))
            os.set_blocking(heard, False)
            self._complaints = undo.enter_context(tempfile.TemporaryFile())
            self._launcher = undo.enter_context(
                subprocess.Popen(
                    [sys.executable, "-P", "-m", "keirin.runtime.launcher", str(told)],  # -P: nothing from the cwd
                    env={**os.environ, parent_watch.VARIABLE: str(watched)},
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=self._complaints,
                    pass_fds=(watched, told, *self._sockets.values()),
                    start_new_session=True,  # Ctrl-C is for the parent to act on
                )
            )
            undo.callback(self._kill)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    @contextmanager
    def running(
        self, settings: Settings, *, n_workers: int, queues: Sequence[str] = QUEUES, is_for_code: bool = False
    ) -> Iterator[None]:
        """The caller holds the home `exclusive`ly. With `is_for_code`, its workers run a user's code and no other."""
        if settings.broker_url:  # services wait for one that is away, which here would look like a hang
            redis_url.check(settings.broker_url)
        commands = {
            "worker": ["keirin_worker", ",".join(queues), str(n_workers), *["code"] * is_for_code],
            "api": ["keirin_api", f"fd://{self._sockets['api']}"],
        }
        if "flower" in self._sockets:
            commands["flower"] = ["keirin_worker.monitor", str(self._sockets["flower"])]
        self._logs = {name: settings.folder("logs") / f"{name}.log" for name in commands}
        services: dict[str, Service] = {
            name: {
                "command": command,
                "log": str(self._logs[name]),
                "sockets": [self._sockets[name]] if name in self._sockets else [],
                "is_waited_for": name == "worker",  # which first reaps its slots
            }
            for name, command in commands.items()
        }
        order = json.dumps({"environment": settings.to_environment(), "services": services})
        assert self._launcher.stdin
        try:
            with suppress(BrokenPipeError):  # `check` says why
                self._launcher.stdin.write(f"{order}\n".encode())
            yield
        finally:
            self._stop()

    def check(self) -> None:
        """Raise if a service has stopped, with its last words."""
        news = self._news.read(_LONGEST_NEWS)  # None while there is none, and empty once the launcher is gone
        self._endings += news or b""
        if self._endings:
            name, code = self._endings.decode().split()[:2]
            last = _last_words(self._logs[name].read_bytes() if int(code) > 0 else b"")
            raise KeirinError(f"The {name} service stopped{last} Its log is {self._logs[name]}")
        if news is not None:
            self._complaints.seek(0)
            raise KeirinError(f"The services' launcher stopped{_last_words(self._complaints.read())}")

    def _stop(self) -> None:
        """Give the launcher time to reap the services, and then kill whatever is left."""
        try:
            self._lifeline.close()
            with selectors.PollSelector() as selector:
                selector.register(self._news, selectors.EVENT_READ)
                deadline = time.monotonic() + _SECONDS_TO_EXIT
                while selector.select(deadline - time.monotonic()) and self._news.read(_LONGEST_NEWS):
                    pass
        finally:
            self._undo.close()

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
            os.killpg(self._launcher.pid, signal.SIGKILL)


def _last_words(output: bytes) -> str:
    lines = output.decode(errors="replace").strip().splitlines()
    return f": {lines[-1]}" if lines else "."
