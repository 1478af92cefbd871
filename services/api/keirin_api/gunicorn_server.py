"""Runs an app under gunicorn, which starts its processes, replaces those that die and passes signals on."""

from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger


class _Logger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True  # to the services' own handler, and to no other


_SHARED_OPTIONS = {
    "keepalive": 30,  # longer than clients keep an idle connection, so that they are the ones to close it
    "control_socket_disable": True,
    "logger_class": _Logger,
}


class GunicornServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: object, options: dict[str, Any]) -> None:
        self._app, self._options = app, _SHARED_OPTIONS | options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> object:
        return self._app
