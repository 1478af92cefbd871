"""Serves the app with gunicorn's threaded worker, which hands over a request before its body has arrived."""

import os
import signal
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from keirin import limits
from keirin.runtime import logs, parent_watch
from keirin.settings import Settings
from keirin.store import Store
from keirin_api.app import create_app

_THREADS_BESIDE_STREAMS = 32  # each event stream holds a thread of its own


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, options: dict[str, Any]) -> None:
        self._app, self._options = app, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app


class _Logger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True  # to the services' own handler, and to no other


def serve(settings: Settings, *, bind: str, n_processes: int = 1) -> None:
    logs.configure()
    store = Store(settings)
    app = create_app(store)
    store.close()  # a connection must not cross a fork
    options = {
        "bind": bind,
        "workers": n_processes,
        "worker_class": "gthread",
        "threads": limits.EVENT_STREAMS + _THREADS_BESIDE_STREAMS,
        "graceful_timeout": 5,
        "keepalive": 30,  # longer than clients keep an idle connection, so that they are the ones to close it
        "control_socket_disable": True,
        "logger_class": _Logger,
        "post_fork": _follow_the_stack,
    }
    _Server(app, options).run()


def _follow_the_stack(arbiter: Any, _worker: Any) -> None:
    def stop_arbiter() -> None:
        if os.getppid() == arbiter.pid:
            os.kill(arbiter.pid, signal.SIGQUIT)

    if (descriptor := parent_watch.inherited()) is not None:
        parent_watch.die_with(descriptor, last_act=stop_arbiter)
