"""Follows a job on stderr: a live leaderboard on a terminal, and plain lines anywhere else."""

import os
import sys

import click

from keirin.client import Client, Record
from keirin_cli import texts


def follow_job(client: Client, job: Record) -> Record:
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        from keirin_cli.leaderboard import follow_live

        return follow_live(client, job)
    return client.wait(job, _Lines(client, job))


class _Lines:
    def __init__(self, client: Client, job: Record) -> None:
        self._client, self._job = client, job
        self._n_past_epochs = job["epochs_trained"]

    def __call__(self, event: Record) -> None:
        if self._n_past_epochs:  # what happened before this command is not progress
            self._n_past_epochs -= event["event"] == "definition.epoch"
            return
        if event["event"] == "job.status":
            is_news = event["data"]["status"] == "paused"
        else:
            is_news = event["data"].get("status") not in ("waiting", "training")
        if event["event"] == "definition.epoch" and self._job["metric"] is None:
            self._job = self._client.get(self._job)
        if is_news and (line := texts.event(event, self._job["metric"])):
            click.echo(line, err=True)
