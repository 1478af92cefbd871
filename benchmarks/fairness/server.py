"""A `keirin up` with one train slot and two owners, and the memory of its processes. It needs Linux."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from keirin import Client
from tests.support import commands, servers


@dataclass
class Owner:
    client: Client
    http: httpx.Client
    token: str


@dataclass
class Server:
    port: int
    process: psutil.Process
    heavy: Owner
    light: Owner

    def start_afresh(self) -> None:
        """So that each load pays for starting its own relief slots, and has peaks of its own."""
        for process in self.process.children(recursive=True):
            with suppress(psutil.NoSuchProcess, OSError):
                if "keirin_worker.relief_slot" in process.cmdline():
                    process.kill()
                else:
                    Path(f"/proc/{process.pid}/clear_refs").write_text("5")

    def peak_mib(self) -> tuple[float, float]:
        """Of the largest API process, and of the largest other one."""
        peaks = {True: 0.0, False: 0.0}
        for process in self.process.children(recursive=True):
            with suppress(psutil.NoSuchProcess, OSError):
                if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                    is_api = any(one.laddr and one.laddr.port == self.port for one in process.net_connections("tcp"))
                    peaks[is_api] = max(peaks[is_api], int(found[1]) / 1024)
        return peaks[True], peaks[False]


@contextmanager
def running(home: Path, database: str) -> Iterator[Server]:
    with ExitStack() as stack:
        urls = {}
        if database == "postgres":
            urls["broker_url"] = stack.enter_context(servers.Redis()).url
            urls["database_url"] = stack.enter_context(servers.Postgres()).new_database()
        up = stack.enter_context(commands.up(home, workers=1, **urls))

        def owner(name: str) -> Owner:
            token = commands.invoke("token", "create", "--owner", name, env=up.env).stdout.strip()
            http = httpx.Client(
                base_url=up.url, headers={"Authorization": f"Bearer {token}"}, timeout=180, trust_env=False
            )
            return Owner(stack.enter_context(Client(up.url, token)), stack.enter_context(http), token)

        yield Server(int(up.url.rpartition(":")[2]), psutil.Process(up.process.pid), owner("heavy"), owner("light"))
