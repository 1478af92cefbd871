"""/v1/jobs/{id}/events"""

import errno
import json
import logging
import re
import time
from collections.abc import Callable, Iterator
from functools import partial

from flask import Response, request
from sqlalchemy import select

from keirin.errors import InputError, quoted
from keirin.statuses import ENDED_JOB
from keirin.store import Store, events
from keirin.store.database import is_unavailable
from keirin.store.tables import EventRow, JobRow
from keirin_api.admission import event_streams
from keirin_api.context import current_owner, current_store, owned
from keirin_api.parsing import Blueprint
from keirin_api.records import moment

_POLL_SECONDS = 0.1  # each look takes a millisecond, perhaps from a core that trains
_LAST_POLL_SECONDS = 0.01  # once the winner is chosen, the end is near and somebody waits for it
_SECONDS_OF_LAST_POLLS = 1.0
_STREAMS_AT_FULL_PACE = 6  # an owner's further ones share as many looks
_KEEP_ALIVE_SECONDS = 1.0  # a thread learns that its reader has left only by writing
_EVENTS_PER_READ = 1000

_PARAMETERS = [
    {"in": "header", "name": "Last-Event-ID", "schema": {"type": "integer", "minimum": 0}},
    {"in": "query", "name": "follow", "schema": {"type": "boolean", "default": True}},
]
_EVENT = {"type": "object", "properties": {field: {"type": "string"} for field in ("time", "id", "event", "data")}}

log = logging.getLogger(__name__)

blueprint = Blueprint("events", __name__, url_prefix="/v1/jobs/<id:job_id>")


@blueprint.get("/events")
@blueprint.doc(parameters=_PARAMETERS)
@blueprint.response(200, _EVENT, content_type="text/event-stream")
def stream_events(job_id: str) -> Response:
    """Follow a job as server-sent events, from its start or after the header `Last-Event-ID`.

    The stream ends when the job does or, with `follow=false`, after the events so far. Events are numbered from 1,
    and have a line `time`. The epochs of a chunk arrive together. These are the kinds, with their data:

    - `job.status`: `status` and `error`.
    - `job.warning`: `message`.
    - `job.refit`: the `rows` on which the winner starts to train again.
    - `job.winner`: the job's `winner`, just before it succeeds.
    - `definition.status`: `name`, `status`, `reason` and `epoch`, and once it stops waiting also `family`, `params`
      and `training`.
    - `definition.epoch`: `name`, `epoch`, `train_loss`, `train_score`, `validation_loss`, `validation`, and the
      `score` and `merit` of the best epoch so far.
    - `definition.output`: `name`, and the `text` that your own code has printed.
    - `chunk.done`: `name`, `worker`, `from_epoch`, `to_epoch`, and `started` and `ended` in seconds since the job
      was created.
    """
    store, seen = current_store(), request.headers.get("Last-Event-ID") or "0"
    with store.read() as tx:
        owned(tx, JobRow, job_id)
    if not re.fullmatch(r"[0-9]{1,9}", seen):
        raise InputError.at("Last-Event-ID", f"{quoted(seen)} is not the id of an event.")
    streams, owner, follow = event_streams(), current_owner(), request.args.get("follow") != "false"
    response = Response(
        _broken_off_quietly(_stream(store, job_id, int(seen), follow=follow, n_open=partial(streams.taken_by, owner))),
        mimetype="text/event-stream",
        headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"},
    )
    if follow:
        streams.take(owner)
        response.call_on_close(partial(streams.give_back, owner))
    return response


def _broken_off_quietly(stream: Iterator[str]) -> Iterator[str]:
    """A stream that loses the database must break, as a reader takes a clean end for the last of the events."""
    try:
        yield from stream
    except Exception as error:
        if not is_unavailable(error):
            raise
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        log.warning("an event stream ends, as the database is away: %s", cause)
        # For this error, gunicorn drops the connection and logs no traceback.
        raise ConnectionResetError(errno.ECONNRESET, "The database is away.") from None


def _stream(store: Store, job_id: str, seen: int, *, follow: bool, n_open: Callable[[], int]) -> Iterator[str]:
    written_at, hurry_until = 0.0, None
    progress = select(JobRow.status, JobRow.n_events, JobRow.decided_at).where(JobRow.id == job_id)
    while True:
        with store.read() as tx:
            job = tx.execute(progress).first()
            news = events.after(tx, job_id, seen, most=_EVENTS_PER_READ) if job and job.n_events > seen else []
        if news or time.monotonic() - written_at > _KEEP_ALIVE_SECONDS:
            yield "".join(map(_spelled, news)) or ":\n\n"
            seen, written_at = news[-1].number if news else seen, time.monotonic()
        if job is None or (seen >= job.n_events and (job.status in ENDED_JOB or not follow)):
            return
        if hurry_until is None and job.decided_at is not None:
            hurry_until = time.monotonic() + _SECONDS_OF_LAST_POLLS
        if seen >= job.n_events:
            seconds = _LAST_POLL_SECONDS if time.monotonic() < (hurry_until or 0) else _POLL_SECONDS
            time.sleep(seconds * max(n_open() / _STREAMS_AT_FULL_PACE, 1))


def _spelled(event: EventRow) -> str:
    time_line = f"time: {moment(event.created_at).isoformat(timespec='milliseconds')}"
    return f"{time_line}\nid: {event.number}\nevent: {event.kind}\ndata: {json.dumps(event.data)}\n\n"
