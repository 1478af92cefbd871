"""A job's definitions: their statuses, their ranking, and how long their blobs are kept."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import bindparam, select

from keirin.metrics.pareto import front_numbers
from keirin.plugins.definition import Definition
from keirin.statuses import LIVE_DEFINITION, OPEN_TASK, DefinitionStatus
from keirin.store import events, features, recordings, replicas
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import DefinitionRow, EpochRow, JobRow, TaskRow

_PROGRESS = ("epoch", "best_epoch", "score", "best_merits", "checkpoint", "weights", "measures", "predict_seconds")

_POSITIONS_PER_QUERY = 900  # SQLite before 3.32 allows 999 parameters

# These run for every chunk, and building a statement costs more than running it.
_AT_POSITIONS = (
    select(DefinitionRow)
    .where(DefinitionRow.job_id == bindparam("job"), DefinitionRow.position.in_(bindparam("positions", expanding=True)))
    .order_by(DefinitionRow.position)
)
_WITH_OPEN_CHUNK = select(TaskRow.position, TaskRow.name).where(
    TaskRow.job_id == bindparam("job"), TaskRow.status.in_(OPEN_TASK), TaskRow.position.is_not(None)
)


def of_job(tx: Transaction, job_id: str) -> Sequence[DefinitionRow]:
    rows = select(DefinitionRow).where(DefinitionRow.job_id == job_id)
    return tx.scalars(rows.order_by(DefinitionRow.position)).all()


def named(tx: Transaction, job_id: str, name: str) -> DefinitionRow | None:
    if not name.isprintable():
        return None
    return tx.scalar(select(DefinitionRow).where(DefinitionRow.job_id == job_id, DefinitionRow.name == name))


def at(tx: Transaction, job: JobRow, positions: Collection[int]) -> Sequence[DefinitionRow]:
    ordered = sorted(set(positions))
    parts = (ordered[start : start + _POSITIONS_PER_QUERY] for start in range(0, len(ordered), _POSITIONS_PER_QUERY))
    return [row for part in parts for row in tx.scalars(_AT_POSITIONS, {"job": job.id, "positions": part})]


def with_open_chunk(tx: Transaction, job: JobRow) -> dict[Any, str]:
    """Their positions, each with the name of its tasks."""
    return dict(tx.execute(_WITH_OPEN_CHUNK, {"job": job.id}).all())


def idle(tx: Transaction, job: JobRow) -> list[DefinitionRow]:
    """Those still in the race that have no chunk."""
    busy = with_open_chunk(tx, job)
    return [row for row in of_job(tx, job.id) if row.status in LIVE_DEFINITION and row.position not in busy]


def ranked(tx: Transaction, job: JobRow) -> list[DefinitionRow]:
    """Best first, and failed or untrained ones last. The winner leads even if `stop_at` chose it."""
    winner = job.winner and job.winner["name"]

    def rank(row: DefinitionRow) -> tuple[bool, float, int]:
        return row.name != winner, -row.best_merits[-1] if is_ranked(row) else math.inf, row.position

    return sorted(of_job(tx, job.id), key=rank)


def add(tx: Transaction, job: JobRow, position: int, definition: Definition, **columns: Any) -> DefinitionRow:
    row = DefinitionRow(
        id=new_id("def"),
        job_id=job.id,
        position=position,
        name=definition.name,
        spec=definition,
        changed_at=job.n_events,
        **{"status": DefinitionStatus.WAITING, **columns},
    )
    tx.add(row)
    return row


def copy_progress(tx: Transaction, source: DefinitionRow, target: DefinitionRow) -> None:
    """The curve and the blobs, which the two then share."""
    for column in _PROGRESS:
        setattr(target, column, getattr(source, column))
    tx.flush()
    epochs = tx.execute(select(EpochRow.__table__).where(EpochRow.definition_id == source.id)).mappings().all()
    tx.add_all(EpochRow(**{**epoch, "definition_id": target.id}) for epoch in epochs)


def is_ranked(definition: DefinitionRow) -> bool:
    return bool(definition.best_merits) and definition.status != DefinitionStatus.FAILED


def report_rows(tx: Transaction, job: JobRow) -> list[dict[str, Any]]:
    return [row.spec.settings() for row in ranked(tx, job) if is_ranked(row)]


def pareto_front(job: JobRow, rows: Sequence[DefinitionRow]) -> list[DefinitionRow]:
    """Those of the rows that no other beats in score and every objective. Empty if the job has no objectives."""
    if not (objectives := job.plan and job.plan.objectives):
        return []
    rows = [row for row in rows if is_ranked(row) and row.measures]
    vectors = [(-row.best_merits[-1], *((row.measures or {})[name] for name in objectives)) for row in rows]
    return [row for row, number in zip(rows, front_numbers(vectors), strict=True) if number == 0]


def finalists(tx: Transaction, job: JobRow) -> list[DefinitionRow]:
    """The best `keep` and the Pareto front, best first."""
    assert job.plan is not None
    rows = ranked(tx, job)
    chosen = {*rows[: job.plan.keep], *pareto_front(job, rows)}
    return [row for row in rows if row in chosen and row.weights]


def set_status(
    tx: Transaction, job: JobRow, definition: DefinitionRow, status: DefinitionStatus, reason: str | None = None
) -> None:
    if definition.status == status:
        return
    told = definition.spec.settings() if definition.status == DefinitionStatus.WAITING else {"name": definition.name}
    definition.status, definition.reason = status, reason
    if status not in LIVE_DEFINITION:
        tx.release(definition.checkpoint)
        definition.checkpoint = None
        replicas.clear(tx, definition)
        recordings.clear(tx, definition)
        features.stop_computing(tx, definition)
    if status == DefinitionStatus.FAILED:
        drop_weights(tx, job, definition)
    events.record(tx, job, "definition.status", **told, status=status, reason=reason, epoch=definition.epoch)
    note_change(job, definition)


def note_change(job: JobRow, definition: DefinitionRow) -> None:
    """Every change calls this, so that the scheduler need read only the rows that are news to it."""
    definition.changed_at = job.n_events


def keep_only_best(tx: Transaction, job: JobRow) -> None:
    if job.plan is not None:
        kept = set(finalists(tx, job))
        for definition in of_job(tx, job.id):
            if definition not in kept:
                drop_weights(tx, job, definition)


def drop_weights(tx: Transaction, job: JobRow, definition: DefinitionRow) -> None:
    if definition.weights:
        tx.release(definition.weights)
        definition.weights = None
        note_change(job, definition)
