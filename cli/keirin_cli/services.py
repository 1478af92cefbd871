"""keirin up, api, worker and flower"""

import secrets
import signal
import time
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec

import click

from keirin.errors import InputError, quoted, suggest
from keirin.settings import DEFAULT_PORT, Settings
from keirin_cli import options

_FLOWER_PORT = 5555

_host = click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 listens on every interface.")


@click.command()
@options.port(DEFAULT_PORT)
@options.workers
@click.option("--flower", "with_flower", is_flag=True, help="Also serve Flower, Celery's monitor of tasks.")
@options.port(_FLOWER_PORT, "--flower-port")
def up(port: int, workers: int | None, with_flower: bool, flower_port: int) -> None:
    """Run the API and all workers on 127.0.0.1, until Ctrl-C.

    It prints its URL, a new token, and a link that signs in to the web page. Its data is in KEIRIN_HOME, which takes
    one `up` at a time, and its logs are in the folder `logs` there. Unfinished jobs go on at the next start.
    """
    from keirin.runtime.slot_count import default_workers
    from keirin.runtime.stack import Stack, exclusive
    from keirin.sdk.client import Client
    from keirin.store import Store, tokens

    settings, n_workers = Settings.from_environment(), workers or default_workers()
    new_password = None if settings.flower_password else secrets.token_hex(16)
    if with_flower:
        _require_flower()
        settings = replace(settings, task_events=True, flower_password=settings.flower_password or new_password)
    settings.check_home()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with exclusive(settings.folder()) as is_ours, suppress(KeyboardInterrupt):
        if not is_ours:
            raise InputError(f"Another `keirin up` is using {settings.home}. Stop it, or set KEIRIN_HOME.")
        store = Store(settings)
        store.check_settings()
        stack = Stack(port=port, flower_port=flower_port if with_flower else None)
        with stack, stack.running(settings, n_workers=n_workers):
            with store.write() as tx:
                token = settings.token or tokens.create(tx, scopes=tokens.configured_scopes(settings))
            store.close()
            with Client(stack.url, token) as client:
                client._api.check = stack.check
                client._api.request("GET", "/readyz")
            click.echo(f"Keirin is up, with its data in {settings.home}. Ctrl-C stops it. To use it:", err=True)
            click.echo(f"export KEIRIN_URL={stack.url}")
            click.echo("# KEIRIN_TOKEN is the one that you set." if settings.token else f"export KEIRIN_TOKEN={token}")
            if with_flower:
                click.echo(f"# Flower: {stack.flower_url}, user keirin, password {new_password or 'as you set it'}")
            click.echo(f"# Or in a browser: {stack.url}/" + ("" if settings.token else f"#token={token}"))
            while True:
                stack.check()
                time.sleep(0.5)


@click.command()
@_host
@options.port(DEFAULT_PORT)
@options.processes("--processes")
def api(host: str, port: int, processes: int) -> None:
    """Run the HTTP API alone.

    It makes no token, so set KEIRIN_TOKEN or use `keirin token create`.
    """
    from keirin_api.server import serve

    bind = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    serve(Settings.from_environment(), bind=bind, n_processes=processes)


@click.command()
@click.option(
    "--queues",
    "-Q",
    metavar="LIST",
    default="schedule,prepare,predict,train",
    show_default=True,
    help="The queues to serve, with commas between them. One named evaluate-NAME serves an evaluator.",
)
@options.workers
def worker(queues: str, workers: int | None) -> None:
    """Run workers alone: a process for each queue, and --workers for train.

    SIGTERM or Ctrl-C lets each save the epoch that it is in, and a second one stops them at once.
    """
    from keirin.runtime.slot_count import default_workers
    from keirin.runtime.stack import QUEUES
    from keirin.spec.search_schemas import EVALUATING_QUEUE
    from keirin_worker.runtime.supervisor import serve

    names = list(dict.fromkeys(name.strip() for name in queues.split(",")))
    for name in names:
        if name not in QUEUES and not EVALUATING_QUEUE.fullmatch(name):
            raise InputError(f"There is no queue {quoted(name)}. {suggest(name, [*QUEUES, 'evaluate-NAME'])}")
    serve(Settings.from_environment(), queues=names, n_slots=workers or default_workers())


@click.command()
@_host
@options.port(_FLOWER_PORT)
def flower(host: str, port: int) -> None:
    """Run Flower alone, for the user keirin with KEIRIN_FLOWER_PASSWORD.

    It shows the workers that have KEIRIN_TASK_EVENTS=1.
    """
    from keirin.runtime.stack import listen

    settings = Settings.from_environment()
    if not settings.flower_password:
        raise InputError("Flower shows every owner's jobs, so it needs a password. Set KEIRIN_FLOWER_PASSWORD.")
    _require_flower()
    from keirin_worker.monitor import serve

    serve(settings, listen(host, port))


def _require_flower() -> None:
    if find_spec("flower") is None:
        raise InputError("Flower is not installed: install Keirin with the `flower` extra.")
