"""keirin token"""

import time

import click

from keirin.errors import InputError
from keirin.settings import Settings
from keirin.store import Store, tokens
from keirin_cli import texts


@click.group()
def token() -> None:
    """Create, list and revoke API tokens.

    These work on the store itself, so run them with the server's settings.
    """


@token.command()
@click.option(
    "--owner",
    metavar="NAME",
    default="default",
    show_default=True,
    help="Each owner has separate jobs and models. To share those of `keirin up`, leave this out.",
)
@click.option(
    "--scope",
    "scopes",
    type=click.Choice(tokens.SCOPES),
    multiple=True,
    help="What it may do. Each scope includes those before it.  [default: write]",
)
def create(owner: str, scopes: tuple[str, ...]) -> None:
    """Print a new token. It cannot be shown again."""
    if not owner or not owner.isprintable():
        raise InputError("--owner must be a printable name.")
    with Store(Settings.from_environment()).write() as tx:
        created = tokens.create(tx, owner, scopes)
    click.echo(created)


@token.command("list")
def list_tokens() -> None:
    """List the tokens' ids, owners and scopes."""

    def day(seconds: float | None) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.gmtime(seconds)) if seconds else ""

    with Store(Settings.from_environment()).read() as tx:
        rows = [
            [t.id, t.owner, day(t.created_at), day(t.revoked_at), tokens.granted(t.scopes)[-1]]
            for t in tokens.listed(tx)
        ]
    click.echo("\n".join(texts.columns([["id", "owner", "created (UTC)", "revoked", "scope"], *rows])))


@token.command()
@click.argument("token_or_id")
def revoke(token_or_id: str) -> None:
    """Revoke a token, given itself or by its id."""
    with Store(Settings.from_environment()).write() as tx:
        revoked = tokens.revoke(tx, token_or_id)
    click.echo(f"{revoked}: revoked.")
