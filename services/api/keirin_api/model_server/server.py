"""Loads the model, and only then opens the port and forks the processes that share it."""

import logging
import math
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from uvicorn_worker import UvicornWorker

from keirin.model.bundle import Bundle
from keirin.model.members import import_sparingly
from keirin.runtime import imports, logs, openmp, parent_watch
from keirin.runtime.cores import n_cores
from keirin.runtime.stack import listen
from keirin.settings import Settings
from keirin_api.gunicorn_server import GunicornServer
from keirin_api.model_server.app import create_app
from keirin_api.model_server.front import Front
from keirin_api.model_server.metrics import Metrics
from keirin_api.model_server.served_model import ServedModel


class _Worker(UvicornWorker):  # type: ignore[misc]
    CONFIG_KWARGS = {  # noqa: RUF012
        "interface": "asgi3",
        "lifespan": "off",
        "ws": "none",
        "access_log": False,
        "log_level": "warning",
        "proxy_headers": False,
        "server_header": False,
    }

    def init_signals(self) -> None:
        super().init_signals()
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises these again once it has drained
            signal.signal(number, lambda *_: sys.exit(0))

    def run(self) -> None:
        logging.getLogger("uvicorn.error").propagate = True
        self.sockets: list[Any] = [wrapper.sock for wrapper in self.sockets]  # a wrapper would be closed twice
        super().run()


def serve(
    name: str,
    bundle: Bundle,
    settings: Settings,
    *,
    host: str,
    port: int,
    n_workers: int,
    on_ready: Callable[[int], None],
) -> None:
    """`on_ready` gets the port."""
    os.environ["OMP_NUM_THREADS"] = "1"  # a forked process hangs if its parent has used OpenMP's threads
    owner, folder = os.getpid(), tempfile.mkdtemp(prefix="keirin-metrics-")
    try:
        import_sparingly(bundle.manifest.members)
        with imports.gc_frozen():
            model = ServedModel(name, bundle, Metrics(folder))
            app = Front(model, create_app(model, settings), settings.token)
        port = (listener := listen(host, port)).getsockname()[1]
        lifeline = os.pipe()
        logs.configure()
        options: dict[str, Any] = {
            "bind": f"fd://{listener.detach()}",
            "workers": n_workers,
            "worker_class": _Worker,
            "timeout": math.ceil(settings.stall_seconds),
            "graceful_timeout": math.ceil(settings.grace_seconds),
            "when_ready": lambda _arbiter: on_ready(port),
            "post_fork": lambda _arbiter, _worker: _settle_in(lifeline, n_workers),
        }
        GunicornServer(app, options).run()
    finally:
        if os.getpid() == owner:  # each forked process leaves this way too
            shutil.rmtree(folder, ignore_errors=True)


def _settle_in(lifeline: tuple[int, int], n_workers: int) -> None:
    reading_end, writing_end = lifeline
    os.close(writing_end)
    parent_watch.die_with(reading_end)
    if torch := sys.modules.get("torch"):  # which only a net loads
        torch.set_num_threads(openmp.torch_threads(max(n_cores() // n_workers, 1)))
