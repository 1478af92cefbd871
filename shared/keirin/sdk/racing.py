"""What `fit` and `tune` share: a stack of their own or a server, and a job that Ctrl-C pauses."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

from keirin.errors import InputError, KeirinError, ServerError
from keirin.runtime.slot_count import default_workers
from keirin.runtime.stack import Stack
from keirin.sdk import run_folder
from keirin.sdk.client import Client, Record
from keirin.settings import Settings
from keirin.spec.records import JobSpec


def check_workers(workers: object) -> None:
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise InputError(f"workers is {workers!r}. Give a whole number, at least 1.")


@contextmanager
def connected(place: Stack | str, home: Path, spec: JobSpec, *, workers: int | None, fresh: bool) -> Iterator[Client]:
    """A client of the server at that URL, or of that stack, which is started in `home`."""
    abandoned = run_folder.start_over(home) if fresh else None
    if isinstance(place, str):
        with Client(place) as client:
            if abandoned:
                with suppress(KeirinError):  # it may have ended, or be gone
                    client.cancel(abandoned)
            yield client
        return
    if spec.webhook:
        raise InputError.at("webhook", "Only a server sends one. Give --server, or leave it out.")
    # A shared database would hand these workers other people's jobs, so the store is always the folder's own.
    private = replace(Settings.from_environment(), home=home, database_url=None, blob_url=None, webhook_hosts=None)
    private = replace(private, token=secrets.token_hex(32), token_scopes="code", allow_code=spec.code is not None)
    n_workers = workers or min(default_workers(), (not spec.search and len(spec.definitions or ())) or 99)
    queues: Sequence[str] = ("train", "schedule") if spec.code else ("train", "prepare", "schedule")
    with (
        place.running(private, n_workers=n_workers, queues=queues, is_for_code=private.allow_code),
        Client(place.url, private.token) as client,
    ):
        client._api.check = place.check
        try:
            yield client
        except ServerError as error:
            if error.status == HTTPStatus.INSUFFICIENT_STORAGE:  # the server is only this run, in its home
                raise Settings.from_environment().unusable_home("its disk is full") from None
            raise


def race(client: Client, job: Record, follow: Callable[[Record], Record]) -> Record:
    if job["status"] == "paused":
        job = client.resume(job)
    try:
        return follow(job)
    except KeyboardInterrupt:
        with suppress(KeirinError):
            client.pause(job)  # a server would otherwise race on with nobody waiting
        raise
