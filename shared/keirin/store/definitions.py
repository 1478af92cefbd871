"""A job's definitions: their statuses, their ranking, and how long their blobs are kept."""

import math
from collections.abc import Collection, Sequence

from sqlalchemy import select

from keirin.statuses import LIVE_DEFINITION, DefinitionStatus, TaskStatus
from keirin.store import events, features, replicas
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, JobRow, TaskRow


def of_job(tx: Transaction, job_id: str) -> Sequence[DefinitionRow]:
    return tx.scalars(
        select(DefinitionRow).where(DefinitionRow.job_id == job_id).order_by(DefinitionRow.position)
    ).all()


def named(tx: Transaction, job_id: str, name: str) -> DefinitionRow | None:
    if not name.isprintable():
        return None
    return tx.scalar(select(DefinitionRow).where(DefinitionRow.job_id == job_id, DefinitionRow.name == name))


def at(tx: Transaction, job: JobRow, positions: Collection[int]) -> Sequence[DefinitionRow]:
    if not positions:
        return []
    rows = select(DefinitionRow).where(DefinitionRow.job_id == job.id, DefinitionRow.position.in_(positions))
    return tx.scalars(rows.order_by(DefinitionRow.position)).all()


def with_open_chunk(tx: Transaction, job: JobRow) -> set[int | None]:
    """Their positions."""
    is_open = TaskRow.status.in_([TaskStatus.OWED, TaskStatus.LEASED]) & TaskRow.position.is_not(None)
    return set(tx.scalars(select(TaskRow.position).where(TaskRow.job_id == job.id, is_open)))


def idle(tx: Transaction, job: JobRow) -> list[DefinitionRow]:
    """Those still in the race that have no chunk."""
    busy = with_open_chunk(tx, job)
    return [row for row in of_job(tx, job.id) if row.status in LIVE_DEFINITION and row.position not in busy]


def ranked(tx: Transaction, job: JobRow) -> list[DefinitionRow]:
    """Best first, and failed or untrained ones last. The winner leads even if `stop_at` chose it."""
    winner = job.winner and job.winner["name"]

    def rank(row: DefinitionRow) -> tuple[bool, float, int]:
        competes = row.best_merits and row.status != DefinitionStatus.FAILED
        return row.name != winner, -row.best_merits[-1] if competes else math.inf, row.position

    return sorted(of_job(tx, job.id), key=rank)


def set_status(
    tx: Transaction,
    job: JobRow,
    definition: DefinitionRow,
    status: DefinitionStatus,
    reason: str | None = None,
) -> None:
    if definition.status == status:
        return
    definition.status, definition.reason = status, reason
    if status not in LIVE_DEFINITION:
        tx.release(definition.checkpoint)
        definition.checkpoint = None
        replicas.clear(tx, definition)
        features.stop_computing(tx, definition)
    if status == DefinitionStatus.FAILED:
        drop_weights(tx, job, definition)
    events.record(
        tx,
        job,
        "definition.status",
        name=definition.name,
        status=status,
        reason=reason,
        epoch=definition.epoch,
    )
    note_change(job, definition)


def note_change(job: JobRow, definition: DefinitionRow) -> None:
    """Every change calls this, so that the scheduler need read only the rows that are news to it."""
    definition.changed_at = job.n_events


def keep_only_best(tx: Transaction, job: JobRow) -> None:
    if job.plan is not None:
        for definition in ranked(tx, job)[job.plan["keep"] :]:
            drop_weights(tx, job, definition)


def drop_weights(tx: Transaction, job: JobRow, definition: DefinitionRow) -> None:
    if definition.weights:
        tx.release(definition.weights)
        definition.weights = None
        note_change(job, definition)
