"""The parent of a stack's services: it imports what they share, once, and then forks each of them.

It reads its order from stdin only after those imports, so it can start before anybody knows what the order will be. It
writes a line for each service that ends to the descriptor that is its argument, and ends after the last.
Where a fork is unsafe, it imports nothing, and each service is a new interpreter.
"""

import json
import os
import runpy
import select
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn, TypedDict

from keirin.runtime import imports, parent_watch, system

# Nothing here may load torch or Arrow, start a thread that outlives a fork, or read a setting.
_SHARED = ("keirin.store.jobs", "keirin.runtime.folder_transport", "keirin.planning.planner", "keirin.metrics.scoring")


class Service(TypedDict):
    command: list[str]  # as for `python -m`
    log: str
    sockets: list[int]  # those that are its alone
    is_waited_for: bool  # once the lifeline has closed. The others hold nothing, and are then killed


def main() -> None:
    imports.blas_without_spinning()
    if system.can_fork():
        with imports.gc_frozen(), suppress(Exception):  # each service then meets the same error, and logs it
            _import_shared()
    if not (line := sys.stdin.readline()):
        return
    order = json.loads(line)
    os.environ.update(order["environment"])
    services: dict[str, Service] = order["services"]
    sockets = {descriptor for service in services.values() for descriptor in service["sockets"]}
    news = int(sys.argv[1])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if a user's program ignores it, no death could be waited for
    children: dict[int, str] = {}
    for name, service in services.items():
        if not (pid := os.fork()):
            _become(service, without={news, *sockets} - set(service["sockets"]))
        children[pid] = name
    for descriptor in sockets:
        os.close(descriptor)
    _watch(children, services, news)
    os._exit(0)  # nothing is left to flush, and unloading the imports would keep the command waiting


def _import_shared() -> None:
    from sqlalchemy.orm import configure_mappers

    from keirin import registry

    for module in _SHARED:
        import_module(module)
    configure_mappers()
    for plugins in (registry.families, registry.policies, registry.metrics, registry.losses):
        plugins.names()


def _become(service: Service, *, without: set[int]) -> NoReturn:
    with Path(os.devnull).open("rb") as nothing, Path(service["log"]).open("ab") as log:
        for standard, file in enumerate((nothing, log, log)):
            os.dup2(file.fileno(), standard)
    for descriptor in without:
        os.close(descriptor)
    if not system.can_fork():
        os.execv(sys.executable, [sys.executable, "-P", "-m", *service["command"]])
    sys.argv = service["command"]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    sys.exit()


def _watch(children: dict[int, str], services: Mapping[str, Service], news: int) -> None:
    stack = select.poll()
    stack.register(int(os.environ[parent_watch.VARIABLE]))
    while children:
        pid, status = os.wait()
        with suppress(BrokenPipeError):
            os.write(news, f"{children.pop(pid)} {os.waitstatus_to_exitcode(status)}\n".encode())
        if stack.poll(0) and not any(services[name]["is_waited_for"] for name in children.values()):
            for pid in children:
                os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
