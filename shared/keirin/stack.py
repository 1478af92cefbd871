"""The embedded stack: the API and the workers as child processes, on loopback, gone when their parent is."""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from keirin import lifeline
from keirin.cores import n_cores
from keirin.errors import InputError, KeirinError
from keirin.settings import Settings

QUEUES = ("schedule", "prepare", "predict", "train")

_MOST_DEFAULT_WORKERS = 8
_SECONDS_TO_EXIT = 3


def default_workers() -> int:
    settings = Settings.from_environment()
    if (settings.device or "cuda") == "cuda" and (n_gpus := _count_gpus()):
        return n_gpus * settings.slots_per_gpu
    if (settings.device or "").startswith("cuda:"):
        return settings.slots_per_gpu
    return min(n_cores(), _MOST_DEFAULT_WORKERS)


def _count_gpus() -> int:
    """In a process of its own: only torch knows which GPUs it can use, and this one must not touch CUDA."""
    if shutil.which("nvidia-smi") is None:
        return 0
    probe = [sys.executable, "-P", "-c", "import torch; print(torch.cuda.device_count())"]
    printed = subprocess.run(probe, capture_output=True, text=True, check=False).stdout.strip()
    return int(printed) if printed.isdigit() else 0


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

    def __init__(
        self,
        settings: Settings,
        *,
        n_workers: int,
        port: int = 0,
        queues: Sequence[str] = QUEUES,
        flower_port: int | None = None,
    ) -> None:
        self._settings, self._n_workers, self._port, self._queues = settings, n_workers, port, queues
        self._services: dict[str, subprocess.Popen[bytes]] = {}
        self._undo = ExitStack()
        self._flower_port = flower_port
        self.url = self.flower_url = ""

    def __enter__(self) -> "Stack":
        _check_redis(self._settings.broker_url)
        # Sockets are opened here, so that their ports are known at once and early requests wait in the backlog.
        with ExitStack() as undo, listen("127.0.0.1", self._port) as listener:
            watched, held = os.pipe()
            undo.callback(self._reap)
            undo.callback(os.close, held)
            undo.callback(os.close, watched)
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            if self._flower_port is not None:
                with listen("127.0.0.1", self._flower_port, flag="--flower-port") as other:
                    self.flower_url = f"http://127.0.0.1:{other.getsockname()[1]}"
                    self._start("flower", ["keirin_worker.monitor", str(other.fileno())], watched, other.fileno())
            self._start("worker", ["keirin_worker", ",".join(self._queues), str(self._n_workers)], watched)
            self._start("api", ["keirin_api", f"fd://{listener.fileno()}"], watched, listener.fileno())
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

    def _log(self, name: str) -> Path:
        return self._settings.folder("logs") / f"{name}.log"

    def _start(self, name: str, arguments: list[str], watched: int, *shared: int) -> None:
        with self._log(name).open("ab") as log:
            self._services[name] = subprocess.Popen(
                [sys.executable, "-P", "-m", *arguments],  # -P: import nothing from the cwd
                env={**os.environ, **self._settings.to_environment(), lifeline.VARIABLE: str(watched)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(watched, *shared),
                start_new_session=True,  # Ctrl-C is for the parent to act on
            )

    def _reap(self) -> None:
        """Only the workers are waited for, which first reap their slots. The others hold nothing."""
        try:
            if workers := self._services.get("worker"):
                killer = threading.Timer(_SECONDS_TO_EXIT, _kill, [workers])
                killer.daemon = True
                killer.start()
                workers.wait()  # with a timeout, it would look only now and then
                killer.cancel()
        finally:
            for process in self._services.values():
                _kill(process)
                process.wait()


def _kill(service: "subprocess.Popen[bytes]") -> None:
    if service.returncode is None:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
            os.killpg(service.pid, signal.SIGKILL)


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
