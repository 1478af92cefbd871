"""Follows a job on stderr: a live leaderboard on a terminal, and plain lines anywhere else."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from keirin.errors import JobError
from keirin.sdk.client import Client, Record
from keirin.sdk.event_lines import event_line
from keirin.sdk.progress import on_terminal
from keirin_cli import texts
from keirin_cli.signals import sigterm_interrupts

_SECONDS_BETWEEN_EPOCH_LINES = 5.0


@contextmanager
def following(as_json: bool) -> Iterator[None]:
    """Around the whole of a `fit` or a `tune`: says what has become of one that does not end well."""
    try:
        with sigterm_interrupts():
            yield
    except KeyboardInterrupt:
        click.echo("\nStopped. The same command goes on from here.", err=True)
        raise
    except JobError as error:
        if as_json:
            click.echo(texts.as_json(error.job))
        raise


def announce(job: Record, server: str | None, workers: int | None) -> None:
    if server:
        unused = " --workers has no effect there." if workers else ""
        click.echo(f"Job {job['id']} runs on {server}.{unused}", err=True)
    if job["epochs_trained"]:
        click.echo(f"Going on after {texts.counted(job['epochs_trained'], 'epoch')}; --fresh starts over.", err=True)


def follow_job(client: Client, job: Record) -> Record:
    if on_terminal():
        from keirin.sdk.board import in_terminal

        with in_terminal(client, job) as board:
            return client.wait(job, board.note)
    return client.wait(job, _Lines(client, job))


class _Lines:
    def __init__(self, client: Client, job: Record) -> None:
        self._client, self._job = client, job
        self._is_paused = False
        self._epoch_shown_at = -math.inf
        # What happened before this command is not progress.
        past = client.events(job, follow=False) if job["epochs_trained"] else ()
        self._last_past_id = max((event["id"] for event in past), default=0)

    def __call__(self, event: Record) -> None:
        is_news = self._note(event)
        if event["id"] == self._last_past_id and self._is_paused:
            click.echo("Job paused.", err=True)
        if event["id"] <= self._last_past_id or not is_news:
            return
        if event["event"] == "definition.epoch":
            if time.monotonic() - self._epoch_shown_at < _SECONDS_BETWEEN_EPOCH_LINES:
                return
            self._epoch_shown_at = time.monotonic()
            if self._job["metric"] is None:
                self._job = self._client.get(self._job)
        elif event["event"] == "job.status":
            self._epoch_shown_at = -math.inf  # the first epoch after a pause shows that the job goes on
        if line := event_line(event, self._job["metric"]):
            click.echo(line, err=True)

    def _note(self, event: Record) -> bool:
        """Whether the event is worth a line. The job's end is not: the result or the error follows."""
        status = event["data"].get("status")
        if event["event"] != "job.status":
            return status not in ("waiting", "training")
        was_paused, self._is_paused = self._is_paused, status == "paused"
        return self._is_paused or (was_paused and status in ("queued", "running"))
