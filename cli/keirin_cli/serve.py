"""keirin serve"""

import ipaddress
import os
import socket
from pathlib import Path

import click

from keirin.errors import InputError, printable, quoted
from keirin.model.bundle import Bundle
from keirin.model.names import is_model_id
from keirin.settings import Settings
from keirin_cli import options

_PORT = 8471


@click.command()
@click.argument("model")
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="0.0.0.0 listens on every interface, given a token."
)
@options.port(_PORT)
@options.processes("--workers")
@click.option("--allow-anonymous", is_flag=True, help="Listen beyond this machine though KEIRIN_TOKEN is not set.")
def serve(model: str, host: str, port: int, workers: int, allow_anonymous: bool) -> None:
    """Answer predictions of MODEL over HTTP, with no other service.

    MODEL is a folder, or a zip of it. Send rows to POST /predict, or use the Open Inference Protocol under /v2.
    If KEIRIN_TOKEN is set, requests must bear it.
    """
    settings, path = Settings.from_environment(), Path(model)
    if not _is_loopback(host) and not settings.token and not allow_anonymous:
        raise InputError(
            f"On {quoted(host)}, whoever reaches this machine could use the model. "
            "Set KEIRIN_TOKEN to a secret, or pass --allow-anonymous."
        )
    if is_model_id(model):
        raise InputError(f"{model} is on a server. Save it with `keirin download {model}`, and give its folder.")
    bundle, name = Bundle.read(path), printable(Path(os.path.normpath(path.absolute())).name.removesuffix(".zip"))

    def announce(bound: int) -> None:
        click.echo(f"Serving {quoted(name)} at http://{f'[{host}]' if ':' in host else host}:{bound}")

    from keirin_api.model_server import server

    server.serve(name, bundle, settings, host=host, port=port, n_workers=workers, on_ready=announce)


def _is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host or "0.0.0.0", None)
    except (OSError, UnicodeError):
        raise InputError(f"--host: {quoted(host)} is no address of this machine. Give one such as 127.0.0.1.") from None
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)
