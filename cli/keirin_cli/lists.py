"""keirin jobs, datasets and models"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import click

from keirin.sdk.client import Client, Record
from keirin.statuses import JobStatus
from keirin_cli import options, texts

_search = click.option("--search", "-q", "q", metavar="WORDS", help="Only those whose names hold all of these words.")


@click.command()
@click.option(
    "--status",
    type=click.Choice([*map(str, JobStatus)]),
    multiple=True,
    help="Only those with this status. May be repeated.",
)
@click.option("--tag", metavar="TEXT", multiple=True, help="Only those with this tag. May be repeated.")
@click.option("--label", metavar="COL", help="Only those that predict this column.")
@click.option("--parent", metavar="JOB|none", help="Only the parts of this job, or only whole jobs.")
@_search
@options.server
@options.as_json
def jobs(parent: str | None, server: str | None, as_json: bool, **filters: Any) -> None:
    """List jobs, newest first."""
    found = Client(server).jobs(parent=parent or (None if as_json else "none"), **filters)
    click.echo(texts.as_json(found) if as_json else "\n".join(job_table(found)))


@click.command()
@_search
@options.server
@options.as_json
def datasets(q: str | None, server: str | None, as_json: bool) -> None:
    """List datasets, newest first."""
    found = Client(server).datasets(q=q)
    header = ["dataset", "status", "created (UTC)", "name", "rows", "label", "task"]
    rows = ([*_start(one), *map(one.get, ("name", "rows", "label", "task"))] for one in found)
    click.echo(texts.as_json(found) if as_json else "\n".join(_table(header, rows)))


@click.command()
@_search
@options.server
@options.as_json
def models(q: str | None, server: str | None, as_json: bool) -> None:
    """List models, newest first."""

    def cells(model: Record) -> list[Any]:
        data = model["made"]["data"]["name"] if model.get("made") else None
        score = _score(model.get("metric"), model.get("test"))
        return [*_start(model), model["name"], ", ".join(model["aliases"]), data, model.get("label"), score]

    found = Client(server).models(q=q)
    header = ["model", "status", "created (UTC)", "name", "aliases", "data", "label", "test score"]
    click.echo(texts.as_json(found) if as_json else "\n".join(_table(header, map(cells, found))))


def job_table(found: Iterable[Record]) -> list[str]:
    header = ["job", "status", "created (UTC)", "epochs", "name", "data", "label", "winner", "test score", "tags"]
    return _table(header, (row for job in found for row in _job_rows(job)))


def _job_rows(job: Record, indent: str = "") -> Iterator[list[Any]]:
    """Its parts follow it, indented."""
    job_id, *start = _start(job)
    winner, function = job["winner"] or {}, job.get("function")
    name = job["name"] or (job["stage"] and f"stage {job['stage']}")
    about = [name, function or job["dataset_name"], job["label"]]
    outcome = [winner.get("name"), _score(job["metric"], winner.get("validation" if function else "test"))]
    yield [indent + job_id, *start, job["epochs_trained"], *about, *outcome, ", ".join(job.get("tags", ()))]
    for part in job["parts"]:
        yield from _job_rows(part, f"{indent}  ")


def _start(record: Record) -> list[str]:
    return [record["id"], record["status"], texts.minute(record["created_at"])]


def _score(metric: str | None, scores: Record | None) -> str | None:
    return f"{metric} {texts.figure(scores.get(metric))}" if metric and scores else None


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    return texts.columns([header, *(["" if cell is None else cell for cell in row] for row in rows)])
