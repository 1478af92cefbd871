"""Tells of jobs that have ended, at least once each, until a receiver has answered or a day has gone by.

All that it needs is in the tables, so any schedule slot can go on from any other.
"""

import json
import logging
from datetime import UTC, datetime

from sqlalchemy import func, select, update

from keirin.runtime import logs
from keirin.statuses import ENDED_JOB, JobStatus
from keirin.store import Store, jobs, tags, webhooks
from keirin.store.database import Transaction
from keirin.store.tables import JobRow, WebhookRow

SECONDS_BEFORE_RETRIES = (5, 30, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)
_SECONDS_HELD = 60  # by the slot that makes an attempt. If it dies, another makes the next
_AT_ONCE = 32

log = logging.getLogger(__name__)


def deliver(store: Store) -> None:
    """Make one attempt at each of those that are due."""
    if not (due := _due(store)):
        return
    from keirin_worker.runtime.signed_posts import Post, send_all  # only now, as few servers ever send one

    posts, attempts = [], {}
    for job_id, n_attempts in due:
        with store.write() as tx:
            if not _change(tx, job_id, n_attempts, attempts=n_attempts + 1, due_at=tx.now + _SECONDS_HELD):
                continue
            job, url = tx.get_one(JobRow, job_id), tx.get_one(WebhookRow, job_id).url
            if problem := webhooks.refusal(store.settings, url):  # the list may have changed since it was submitted
                _note(tx, job_id, n_attempts + 1, problem)
                continue
            posts.append(
                Post(id=job_id, url=url, body=_body(tx, job), secret=webhooks.secret(store.settings, job.owner))
            )
            attempts[job_id] = n_attempts + 1
    for post, error in zip(posts, send_all(posts), strict=True):
        with store.write() as tx:
            _note(tx, post.id, attempts[post.id], error)


def _due(store: Store) -> list[tuple[str, int]]:
    """Owners take turns, so that one's dead receiver holds up no other's."""
    turn = func.row_number().over(partition_by=JobRow.owner, order_by=WebhookRow.due_at)
    ended = select(WebhookRow.job_id, WebhookRow.attempts).join(JobRow).where(JobRow.status.in_(ENDED_JOB))
    with store.read() as tx:
        found = tx.execute(ended.where(WebhookRow.due_at <= tx.now).order_by(turn).limit(_AT_ONCE))
        return [(job_id, n_attempts) for job_id, n_attempts in found]


def _change(tx: Transaction, job_id: str, n_attempts: int, **values: object) -> bool:
    """False if the job has been deleted, or another slot has begun an attempt since."""
    ours = update(WebhookRow).where(WebhookRow.job_id == job_id, WebhookRow.attempts == n_attempts)
    return tx.connection().execute(ours.values(**values)).rowcount == 1


def _note(tx: Transaction, job_id: str, n_attempts: int, error: str | None) -> None:
    goes_on = error is not None and n_attempts <= len(SECONDS_BEFORE_RETRIES)
    _change(
        tx, job_id, n_attempts, error=error, due_at=tx.now + SECONDS_BEFORE_RETRIES[n_attempts - 1] if goes_on else None
    )
    if error:
        with logs.about(job=job_id):
            log.warning("attempt %d at the webhook failed: %s", n_attempts, error)


def _body(tx: Transaction, job: JobRow) -> bytes:
    last, has_succeeded = jobs.last_stage(tx, job), job.status == JobStatus.SUCCEEDED
    data = {key: getattr(job, key) for key in ("id", "owner", "name", "status", "error", "children")} | {
        "tags": tags.of(tx, job),
        "metric": last.plan and last.plan.metric,
        "model": last.model_id if has_succeeded else None,
        "winner": last.winner if has_succeeded else None,
    }
    ended_at = datetime.fromtimestamp(job.ended_at or tx.now, UTC).isoformat()
    return json.dumps({"type": f"job.{job.status}", "timestamp": ended_at, "data": data}).encode()
