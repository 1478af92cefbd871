"""Serves Flower, read-only and behind a password. The embedded stack runs `python -m keirin_worker.monitor FD`."""

import signal
import socket
import sys

from flower import urls
from flower.app import Flower
from flower.options import options
from tornado.httpserver import HTTPServer

from keirin.errors import KeirinError
from keirin.runtime import logs, parent_watch
from keirin.settings import Settings
from keirin.store import Store

_TASKS_SHOWN = 20_000


def serve(settings: Settings, listener: socket.socket) -> None:
    assert settings.flower_password
    logs.configure()
    options.basic_auth, options.read_only = [f"keirin:{settings.flower_password}"], True
    options.enable_events = False  # workers have a setting for it
    options.max_tasks, options.purge_offline_workers = _TASKS_SHOWN, 600
    options.tasks_columns = "name,args,state,worker,started,runtime"
    store = Store(settings)
    flower = Flower(capp=store.broker.app, options=options, **urls.settings)
    store.close()
    listener.setblocking(False)
    HTTPServer(flower).add_socket(listener)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    flower.start()


if __name__ == "__main__":
    if (watched := parent_watch.inherited()) is not None:
        parent_watch.die_with(watched)
    try:
        serve(Settings.from_environment(), socket.socket(fileno=int(sys.argv[1])))
    except KeirinError as error:
        sys.exit(str(error))
