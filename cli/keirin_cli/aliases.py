"""keirin alias"""

import click

from keirin.sdk.client import Client, Record
from keirin_cli import options, texts


@click.group()
def alias() -> None:
    """Give a model a stable name, move it, and roll it back.

    An alias stands wherever a model's id does.
    """


@alias.command("set")
@click.argument("name")
@click.argument("model")
@options.server
def set_alias(name: str, model: str, server: str | None) -> None:
    """Let NAME stand for MODEL, which is the id of a model or of a job, or another alias.

    Programs then get predictions from POST /v1/models/NAME/predict.
    """
    _show(Client(server).set_alias(name, model))


@alias.command("list")
@click.argument("name", required=False)
@options.server
@options.as_json
def list_aliases(name: str | None, server: str | None, as_json: bool) -> None:
    """List the aliases or, given a NAME, its history, newest first."""
    client = Client(server)
    found = client.aliases() if name is None else [client.alias(name)]
    rows = [["alias", "model", "set (UTC)", ""]]
    for one in found:
        for move in one["history"][: None if name else 1]:
            rows.append([one["name"], move["model"], texts.minute(move["at"]), "rollback" if move["rollback"] else ""])
    click.echo(texts.as_json(found) if as_json else "\n".join(texts.columns(rows)))


@alias.command()
@click.argument("name")
@options.server
def rollback(name: str, server: str | None) -> None:
    """Return NAME to the model that it had before. Repeated, it goes further back."""
    _show(Client(server).rollback_alias(name))


@alias.command()
@click.argument("name")
@options.server
def delete(name: str, server: str | None) -> None:
    """Delete NAME and its history. Its model stays."""
    Client(server).delete_alias(name)
    click.echo(f"{name}: deleted.")


def _show(record: Record) -> None:
    click.echo(f"{record['name']}: {record['model']}")
