"""After a table's model has been scored, copies of each member train on all rows and take the place of its folds."""

import math
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import select

from keirin.data.profile import Profile
from keirin.data.split_sizes import SplitSizes
from keirin.families import load_family
from keirin.plugins import Definition
from keirin.runtime.broker import FINALIZE_JOB, REFIT_CHUNK
from keirin.statuses import OPEN_TASK
from keirin.store import dispatch, jobs, refits
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import DefinitionRow, JobRow, RefitRow, TaskRow
from keirin_worker.scheduler.chunk_order import epoch_seconds
from keirin_worker.scheduler.chunk_queue import send_next_chunks

_FEW_ROWS = 2000
_CHUNK_SECONDS = 5.0


class Refit:
    """What a refit trains. It follows the data alone, never the workers."""

    def __init__(self, profile: Profile, parts: SplitSizes) -> None:
        self.n_rows, self._parts = profile.rows - profile.unlabelled, parts
        # No validation part picks a copy's epoch, so one alone is noisier than a mean of folds.
        self.n_copies = 1 if parts.folds == 1 else 4 if self.n_rows < _FEW_ROWS else 2

    def definition(self, row: DefinitionRow) -> Definition:
        raced = replace(row.spec, last_epoch=row.best_epoch)
        return load_family(raced.family).for_more_rows(raced, self._parts.train, self.n_rows)

    def seconds(self, row: DefinitionRow) -> float:
        """For one copy, by the pace of the race."""
        growth = self.n_rows / self._parts.train / self._parts.folds
        return epoch_seconds(row) * growth * self.definition(row).last_epoch


def advance_refit(tx: Transaction, job: JobRow) -> None:
    """Enqueue each copy's next chunk or, once all are done or the time is up, the packing."""
    if not (rows := refits.of(tx, job.model_id)) or dispatch.is_open(tx, job, FINALIZE_JOB):
        return
    unfinished = [row for row in rows if row.weights is None]
    if unfinished and jobs.seconds_left(job, tx.now) > 0:
        _enqueue_chunks(tx, job, unfinished)
    else:
        refits.stop(tx, rows[0].model_id)
        dispatch.enqueue(tx, FINALIZE_JOB, job_id=job.id, model_id=rows[0].model_id)


def _enqueue_chunks(tx: Transaction, job: JobRow, rows: Sequence[RefitRow]) -> None:
    """Every member's first copy goes before any second, since a model needs as many of each. Long ones go first."""
    is_open = (TaskRow.model_id == job.model_id, TaskRow.status.in_(OPEN_TASK))
    busy = tx.execute(select(TaskRow.definition_id, TaskRow.shard).where(*is_open)).all()
    for row in rows:
        if (row.definition_id, row.copy) not in busy:
            n_epochs = math.ceil(row.spec.last_epoch * _CHUNK_SECONDS / max(row.seconds, _CHUNK_SECONDS))
            subject = {"job_id": job.id, "model_id": row.model_id, "definition_id": row.definition_id}
            span = {"from_epoch": row.epoch, "to_epoch": min(row.epoch + n_epochs, row.spec.last_epoch)}
            place = {"shard": row.copy, "priority": row.copy + 1 / (1 + row.seconds)}
            caption = f"{job.id}, {row.spec.name} on all rows, copy {row.copy}"
            tx.add(TaskRow(id=new_id("chunk"), name=REFIT_CHUNK, caption=caption, **subject, **span, **place))
    send_next_chunks(tx, job)
