"""Models: ordering one to be packed, and letting go of its blobs."""

import json
from typing import Any

from sqlalchemy import select

from keirin.errors import ConflictError
from keirin.runtime.broker import FINALIZE_JOB
from keirin.statuses import ModelStatus
from keirin.store import dispatch, refits
from keirin.store.blobs import Blobs
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import DefinitionRow, JobRow, MemberRow, ModelRow, PredictionRow

INSIGHTS_VERSION = 1


def order(tx: Transaction, job: JobRow, *contenders: DefinitionRow) -> ModelRow:
    """Have a worker pack the definition's best weights as they are now, or an ensemble from several's."""
    model = _add(tx, job, status=ModelStatus.PACKING)
    tx.add_all(
        MemberRow(model_id=model.id, definition_id=row.id, epoch=row.best_epoch, weights=row.weights)
        for row in contenders
    )
    dispatch.enqueue(tx, FINALIZE_JOB, job_id=job.id, model_id=model.id)
    return model


def copy(tx: Transaction, job: JobRow, source: ModelRow) -> ModelRow:
    """A packed model as this job's own. The two share their blobs."""
    content = {key: getattr(source, key) for key in ("status", "manifest", "bundle", "insights", "validation")}
    return _add(tx, job, **content)


def _add(tx: Transaction, job: JobRow, **content: Any) -> ModelRow:
    """It starts with the name of its job, or of the nearest that this is a part of."""
    named = job
    while named.name is None and named.parent_id:
        named = tx.get_one(JobRow, named.parent_id)
    model = ModelRow(id=new_id("mdl"), owner=job.owner, created_at=tx.now, job_id=job.id, name=named.name, **content)
    tx.add(model)
    tx.flush()
    return model


def members(tx: Transaction, model_id: str) -> list[MemberRow]:
    return list(tx.scalars(select(MemberRow).where(MemberRow.model_id == model_id).order_by(MemberRow.definition_id)))


def insights(blobs: Blobs, key: str) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(blobs.get(key))
    if document.pop("format_version") > INSIGHTS_VERSION:
        raise ConflictError("These insights were stored by a newer Keirin. Upgrade this server.")
    return document


def release_members(tx: Transaction, model: ModelRow) -> None:
    refits.clear(tx, model.id)
    for member in members(tx, model.id):
        tx.release(member.weights)
        tx.delete(member)
    tx.flush()


def remove(tx: Transaction, model: ModelRow) -> None:
    release_members(tx, model)
    uploads = tx.scalars(select(PredictionRow.upload).where(PredictionRow.model_id == model.id))
    tx.release(model.bundle, model.insights, model.validation, *uploads)
    tx.delete(model)
