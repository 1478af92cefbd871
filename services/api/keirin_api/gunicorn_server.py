"""Runs an app under gunicorn, which starts its processes, replaces those that die and passes signals on."""

import resource
from contextlib import suppress
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger


class _Logger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True  # to the services' own handler, and to no other


_OPEN_FILES = 10_240  # each file of a request takes one, and a shell on macOS allows 256
_SHARED_OPTIONS = {
    "keepalive": 75,  # longer than clients and load balancers keep an idle connection, so that they close it
    "control_socket_disable": True,
    "logger_class": _Logger,
}


class GunicornServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: object, options: dict[str, Any]) -> None:
        self._app, self._options = app, _SHARED_OPTIONS | options
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = min(_OPEN_FILES, hard) if hard > 0 else _OPEN_FILES
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> object:
        return self._app
