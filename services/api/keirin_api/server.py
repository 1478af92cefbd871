"""Serves the app with gunicorn's threaded worker, which hands over a request before its body has arrived."""

import os
import signal
import sys
from typing import Any

from keirin import limits
from keirin.runtime import logs, parent_watch
from keirin.settings import Settings
from keirin.store import Store
from keirin_api.app import create_app
from keirin_api.gunicorn_server import GunicornServer
from keirin_api.threaded_worker import ThreadedWorker

# Each request and event stream holds a thread, made when it is needed. The spare ones are for probes and refusals.
_THREADS = limits.ALL_REQUESTS + limits.ALL_EVENT_STREAMS + 128
_SECONDS_BETWEEN_SWITCHES = 0.0005  # a short request waits this long after each query while another thread computes


def serve(settings: Settings, *, bind: str, n_processes: int = 1) -> None:
    logs.configure()
    store = Store(settings)
    app = create_app(store)
    store.close()  # a connection must not cross a fork
    sys.setswitchinterval(_SECONDS_BETWEEN_SWITCHES)
    options = {
        "bind": bind,
        "workers": n_processes,
        "worker_class": ThreadedWorker,
        "threads": _THREADS,
        "worker_connections": 2 * _THREADS,
        "graceful_timeout": 5,
        "post_fork": _follow_the_stack,
    }
    GunicornServer(app, options).run()


def _follow_the_stack(arbiter: Any, _worker: Any) -> None:
    def stop_arbiter() -> None:
        if os.getppid() == arbiter.pid:
            os.kill(arbiter.pid, signal.SIGQUIT)

    if (descriptor := parent_watch.inherited()) is not None:
        parent_watch.die_with(descriptor, last_act=stop_arbiter)
