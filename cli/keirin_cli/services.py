"""keirin up, api and worker"""

import signal
import time
from contextlib import suppress

import click

from keirin.errors import InputError, quoted, suggest
from keirin.settings import DEFAULT_PORT, Settings
from keirin_cli import options

_port = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    default=DEFAULT_PORT,
    show_default=True,
    help="0 picks a free one.",
)


@click.command()
@_port
@options.workers
def up(port: int, workers: int | None) -> None:
    """Run the whole stack on 127.0.0.1, until Ctrl-C.

    It prints its URL and a token. Unfinished jobs go on at the next start.
    """
    from keirin.client import Client
    from keirin.stack import Stack, default_workers, exclusive
    from keirin.store import Store, tokens

    settings, n_workers = Settings.from_environment(), workers or default_workers()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with exclusive(settings.folder()) as is_ours, suppress(KeyboardInterrupt):
        if not is_ours:
            raise InputError(f"Another `keirin up` is using {settings.home}. Stop it, or set KEIRIN_HOME.")
        store = Store(settings)
        with Stack(settings, n_workers=n_workers, port=port) as stack:
            with store.write() as tx:
                token = settings.token or tokens.create(tx)
            store.close()
            with Client(stack.url, token) as client:
                client._api.check = stack.check
                client._api.request("GET", "/readyz")
            click.echo(f"Keirin is up, with its data in {settings.home}. Ctrl-C stops it. To use it:", err=True)
            click.echo(f"export KEIRIN_URL={stack.url}")
            click.echo("# KEIRIN_TOKEN is the one that you set." if settings.token else f"export KEIRIN_TOKEN={token}")
            while True:
                stack.check()
                time.sleep(0.5)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 listens on every interface.")
@_port
@click.option("--processes", type=click.IntRange(1, 256), metavar="N", default=1, show_default=True)
def api(host: str, port: int, processes: int) -> None:
    """Run the HTTP API alone."""
    from keirin_api.server import serve

    serve(
        Settings.from_environment(),
        bind=f"[{host}]:{port}" if ":" in host else f"{host}:{port}",
        n_processes=processes,
    )


@click.command()
@click.option(
    "--queues",
    "-Q",
    metavar="LIST",
    default="schedule,prepare,predict,train",
    show_default=True,
    help="What to serve.",
)
@options.workers
def worker(queues: str, workers: int | None) -> None:
    """Run workers alone: a process for each queue, and --workers for train."""
    from keirin.stack import QUEUES, default_workers
    from keirin_worker.supervisor import serve

    names = list(dict.fromkeys(name.strip() for name in queues.split(",")))
    for name in names:
        if name not in QUEUES:
            raise InputError(f"There is no queue {quoted(name)}. {suggest(name, QUEUES)}")
    serve(Settings.from_environment(), queues=names, n_slots=workers or default_workers())


COMMANDS = [up, api, worker]
