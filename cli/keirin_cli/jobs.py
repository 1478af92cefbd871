"""The commands that look at, steer and fetch from jobs on a server."""

from pathlib import Path

import click

from keirin.errors import InputError, printable
from keirin.sdk.client import Client
from keirin.sdk.event_lines import event_line
from keirin.sdk.result import Result, best_first, importance
from keirin_cli import options, summary, texts
from keirin_cli.signals import sigterm_interrupts


@click.command()
@options.server
@options.as_json
def jobs(server: str | None, as_json: bool) -> None:
    """List jobs, newest first."""
    found = Client(server).jobs()
    rows = [["job", "status", "created (UTC)", "epochs", "winner", "test score"]]
    for job in found:
        winner, metric = job["winner"], job["metric"]
        scores = winner and winner["validation" if job.get("function") else "test"]
        outcome = [winner["name"], f"{metric} {texts.figure(scores.get(metric))}"] if winner else ["", ""]
        created = job["created_at"][:16].replace("T", " ")
        rows.append([job["id"], job["status"], created, job["epochs_trained"], *outcome])
    click.echo(texts.as_json(found) if as_json else "\n".join(texts.columns(rows)))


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
    if record["children"]:
        click.echo(f"Its parts: {', '.join(record['children'])}.")
    rows = [["definition", "epoch", record["metric"] or "score", "status", "reason"]]
    for d in best_first(client.definitions(job)):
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
    metric = client._job(job)["metric"]
    for event in client.events(job, follow=follow):
        metric = metric or client._job(job)["metric"]
        if line := event_line(event, metric):
            click.echo(line)


def _steering(action: str, help_text: str) -> click.Command:
    @click.command(action, help=help_text)
    @click.argument("job")
    @options.server
    def steer(job: str, server: str | None) -> None:
        record = getattr(Client(server), action)(job)
        click.echo(f"{record['id']}: {record['status']}.")

    return steer


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@options.server
def delete(ids: tuple[str, ...], server: str | None) -> None:
    """Delete jobs, datasets or models."""
    client = Client(server)
    for subject in ids:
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


pause = _steering("pause", "Pause a job.")
resume = _steering("resume", "Let a paused job go on.")
cancel = _steering("cancel", "End a job for good.")
