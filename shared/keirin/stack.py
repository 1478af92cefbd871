"""The embedded stack: the API and the workers as child processes, on loopback, gone when their parent is."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from keirin import lifeline
from keirin.errors import InputError, KeirinError
from keirin.settings import Settings

QUEUES = ("schedule", "prepare", "predict", "train")

_MOST_DEFAULT_WORKERS = 8
_SECONDS_TO_EXIT = 3


def default_workers() -> int:
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(n_cores, _MOST_DEFAULT_WORKERS)


@contextmanager
def exclusive(folder: Path) -> Iterator[bool]:
    """Lock a folder against other stacks. False if one has it, or has just removed it."""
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
    """A context manager. The caller holds the home `exclusive`ly."""

    def __init__(self, settings: Settings, *, n_workers: int, port: int = 0, queues: Sequence[str] = QUEUES) -> None:
        self._settings, self._n_workers, self._port, self._queues = settings, n_workers, port, queues
        self._services: dict[str, subprocess.Popen[bytes]] = {}
        self._undo = ExitStack()
        self.url = ""

    def __enter__(self) -> "Stack":
        _check_redis(self._settings.broker_url)
        with ExitStack() as undo, self._listen() as listener:
            watched, held = os.pipe()
            undo.callback(self._reap)
            undo.callback(os.close, held)
            undo.callback(os.close, watched)
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            self._start("worker", [",".join(self._queues), str(self._n_workers)], watched)
            self._start("api", [f"fd://{listener.fileno()}"], watched, listener.fileno())
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def check(self) -> None:
        """Raise if a service has stopped, with its last words."""
        for name, process in self._services.items():
            if process.poll() is not None:
                lines = self._log(name).read_text(errors="replace").strip().splitlines()
                last = f": {lines[-1]}" if lines and process.returncode > 0 else "."
                raise KeirinError(f"The {name} service stopped{last} Its log is {self._log(name)}")

    def _listen(self) -> socket.socket:
        """Opened here, so that the port is known at once and early requests wait in its backlog."""
        try:
            return socket.create_server(("127.0.0.1", self._port))
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise InputError(f"Cannot listen on port {self._port}: {cause}. Choose another with --port.") from None

    def _log(self, name: str) -> Path:
        return self._settings.folder("logs") / f"{name}.log"

    def _start(self, name: str, arguments: list[str], watched: int, *shared: int) -> None:
        with self._log(name).open("ab") as log:
            self._services[name] = subprocess.Popen(
                [sys.executable, "-P", "-m", f"keirin_{name}", *arguments],  # -P: import nothing from the cwd
                env={**os.environ, **self._settings.to_environment(), lifeline.VARIABLE: str(watched)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(watched, *shared),
                start_new_session=True,  # Ctrl-C is for the parent to act on
            )

    def _reap(self) -> None:
        try:
            for process in self._services.values():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_SECONDS_TO_EXIT)
        finally:
            for process in self._services.values():
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()


def _check_redis(url: str | None) -> None:
    """Services wait for a broker that is away, which here would look like a hang."""
    if url is None:
        return
    import redis

    try:
        with redis.Redis.from_url(url.replace("redis+socket://", "unix://"), socket_timeout=3) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        raise InputError(f"KEIRIN_BROKER_URL: cannot use that Redis: {error}") from None
