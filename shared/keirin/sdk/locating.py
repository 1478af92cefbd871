"""Tells whether what a user has named is a model on a server, or one on this machine."""

import os
from pathlib import Path

from keirin.errors import InputError, ServerError, printable
from keirin.model.names import is_alias, is_model_id


def id_on_server(name: str, server: str | None) -> str | None:
    """None for a folder or a zip, which goes before an alias of the same name. An alias is looked up once, here."""
    if is_model_id(name):
        return name
    has_server = server or os.environ.get("KEIRIN_TOKEN")
    if not has_server or not is_alias(name) or Path(name).exists():
        return None
    from keirin.sdk.client import Client  # only now, as a folder's prediction should start quickly

    try:
        with Client(server) as client:
            return str(client.alias(name)["model"])
    except (InputError, ServerError) as error:
        is_outage = isinstance(error, ServerError) and server and (error.status or 500) >= 500
        message = f"{printable(name)}: cannot read the model: there is no such folder or zip. {error}"
        raise (ServerError(message) if is_outage else InputError(message)) from None
