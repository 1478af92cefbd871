"""The commands that look at, steer and fetch from jobs and models on a server."""

from pathlib import Path
from textwrap import indent
from typing import Any

import click

from keirin.errors import InputError, printable
from keirin.sdk.client import Client
from keirin.sdk.event_lines import event_line
from keirin.sdk.result import Result, best_first, importance
from keirin_cli import options, summary, texts
from keirin_cli.lists import job_table
from keirin_cli.signals import sigterm_interrupts


@click.command()
@click.argument("job")
@options.server
@options.as_json
def status(job: str, server: str | None, as_json: bool) -> None:
    """Show a job and its leaderboard."""
    client = Client(server)
    record = client._job(job)
    if as_json:
        click.echo(texts.as_json(record))
        return
    click.echo(printable(f"{record['id']}: {record['status']}. {record['error'] or ''}".strip()))
    if hook := record["webhook"]:
        click.echo(printable(f"Its webhook: {hook['status']}. {hook['error'] or ''}".strip()))
    click.echo("\n".join(["", *job_table([record])]))
    rows = [["definition", "epoch", record["metric"] or "score", "status", "reason"]]
    for d in best_first(client.definitions(record)):
        rows.append([d["name"], d["epoch"], texts.figure(d["score"]), d["status"], d["reason"] or ""])
    click.echo("\n".join(["", *texts.columns(rows), "", *(summary.result(record) if record["winner"] else ())]))
    if record["model"]:
        click.echo(f"Model: {record['model']}")
    elif record["winner"] and record.get("function"):
        click.echo("\n".join(texts.parameters(record["winner"]["params"], importance(client, record))))


@click.command()
@click.argument("job")
@options.server
def watch(job: str, server: str | None) -> None:
    """Follow a job until it ends. Ctrl-C leaves it running."""
    from keirin.sdk.fitting import follow_tree
    from keirin_cli.progress import follow_job

    client = Client(server)
    with sigterm_interrupts():
        record = follow_tree(client, client._job(job), lambda one: follow_job(client, one))
    if record.get("function"):
        click.echo(
            "\n".join(
                [*summary.result(record), *texts.parameters(record["winner"]["params"], importance(client, record))]
            )
        )
    elif record["winner"]:
        click.echo("\n".join([*summary.result(record), f"Model: {record['model'] or 'deleted'}"]))
    else:
        click.echo(f"Each of its parts has a winner: {', '.join(record['children'])}.")


@click.command()
@click.argument("job")
@click.option("--follow", "-f", is_flag=True, help="Go on until the job ends.")
@options.server
def logs(job: str, follow: bool, server: str | None) -> None:
    """Print a job's events, one line each."""
    client = Client(server)
    record = client._job(job)
    for event in client.events(record, follow=follow):
        record = record if record["metric"] else client._job(record)
        if lines := event_line(event, record["metric"]):
            click.echo(indent(lines, f"{event['time'][:19]}Z  " if event["time"] else ""))


def _steering(action: str, help_text: str) -> click.Command:
    @click.command(action, help=help_text)
    @click.argument("job")
    @options.server
    def steer(job: str, server: str | None) -> None:
        record = getattr(Client(server), action)(job)
        click.echo(f"{record['id']}: {record['status']}.")

    return steer


@click.command()
@click.argument("subject", metavar="ID")
@options.name
@options.tag
@options.priority
@options.server
def update(subject: str, name: str | None, tags: tuple[str, ...], priority: int | None, server: str | None) -> None:
    """Rename a job, dataset or model, or change a job's tags or priority.

    The tags take the place of those that it has. An empty --name or --tag takes back what is there.
    """
    changes: dict[str, Any] = {} if name is None else {"name": name or None}
    changes |= {"tags": list(filter(None, tags))} if tags else {}
    changes |= {} if priority is None else {"priority": priority}
    if not changes:
        raise click.UsageError("Give --name, --tag or --priority.")
    click.echo(f"{Client(server).update(subject, **changes)['id']}: updated.")


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@options.server
def delete(ids: tuple[str, ...], server: str | None) -> None:
    """Delete jobs, datasets or models."""
    client = Client(server)
    for subject in list(map(client._whole_id, ids)):  # all first, since a deletion could make a prefix unique
        client.delete(subject)
        click.echo(f"{subject}: deleted.")


@click.command()
@click.argument("model")
@options.out
@options.server
def download(model: str, out: str, server: str | None) -> None:
    """Save a model, or a job's model or result, as a folder."""
    client = Client(server)
    if model.startswith("job_") and (job := client.get(model)).get("function"):
        if job["winner"] is None:
            raise InputError(f"Job {job['id']} has no result; its status is {job['status']}.")
        Result(client, job, Path(out))
        click.echo(texts.tuned(out))
    else:
        client.download(model, out)
        click.echo("\n".join(texts.saved(out)))


@click.command()
@click.argument("job")
@click.argument("definition", required=False)
@options.server
def pack(job: str, definition: str | None, server: str | None) -> None:
    """Make a model of a job's best definition so far, or of another.

    It prints the model's id. The job goes on.
    """
    click.echo(Client(server).pack(job, definition)["id"])


@click.command("import")
@click.argument("model")
@options.name
@options.server
def import_(model: str, name: str | None, server: str | None) -> None:
    """Put a model's folder or zip on a server.

    It prints the model's id.
    """
    click.echo(Client(server).import_model(model, name=name)["id"])


@click.command()
@options.server
@options.as_json
def whoami(server: str | None, as_json: bool) -> None:
    """Show the token's owner, its scopes and the secret that signs webhooks."""
    me = Client(server).me()
    rows = [
        ["owner", me["owner"]],
        ["scopes", ", ".join(me["scopes"])],
        ["webhook secret", me["webhook_secret"] or "-"],
    ]
    click.echo(texts.as_json(me) if as_json else "\n".join(texts.columns(rows)))


pause = _steering("pause", "Pause a job.")
resume = _steering("resume", "Let a paused job go on.")
cancel = _steering("cancel", "End a job for good.")
