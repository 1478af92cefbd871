"""What the API says of datasets, jobs, definitions and models."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import func, select

from keirin import registry
from keirin.families import load_family
from keirin.metrics.parameter_importance import importances
from keirin.planning.plan import Plan
from keirin.statuses import ENDED_JOB, JobStatus, ModelStatus
from keirin.store import aliases, definitions, jobs, tags
from keirin.store.database import Transaction
from keirin.store.tables import DatasetRow, DefinitionRow, EpochRow, JobRow, ModelRow, OwnedRow, WebhookRow

_SEARCHED = {"definitions": "made", "screened": "screened", "refused": "refused"}


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _owned(row: OwnedRow, status: str) -> dict[str, Any]:
    return {"id": row.id, "status": status, "created_at": moment(row.created_at), "error": row.error}


def dataset_record(row: DatasetRow) -> dict[str, Any]:
    known = {"name": row.title or row.name, "seed": row.options.seed, "parts": row.parts and vars(row.parts)}
    return {**(row.profile.to_json() if row.profile else {}), **_owned(row, row.status), **known}


def job_record(tx: Transaction, row: JobRow) -> dict[str, Any]:
    last = jobs.last_stage(tx, row)
    search = last.plan and last.plan.search and last.search
    return {
        **_part_record(tx, row, tx.get(JobRow, row.parent_id) if row.parent_id else None),
        "tags": tags.of(tx, row),
        "priority": row.priority,
        "webhook": _webhook_record(tx.get(WebhookRow, row.id)),
        "function": _function(row),
        "task": last.task,
        "maximize": last.plan and _maximizes(last.plan),
        "seconds_left": _seconds_left(tx, last),
        "seconds": round(jobs.elapsed(row, tx.now), 3),
        "reproducible": row.irreproducible is None,
        "reproducible_reason": row.irreproducible,
        "stop_at_reached": last.stop_at_reached,
        "searched": search and {key: getattr(search, f"n_{name}") for key, name in _SEARCHED.items()},
        "parent": row.parent_id,
        "children": row.children,
        "spec": last.plan and last.plan.to_json(),
    }


def _part_record(tx: Transaction, row: JobRow, parent: JobRow | None) -> dict[str, Any]:
    children = (
        {child.id: child for child in tx.scalars(select(JobRow).filter_by(parent_id=row.id))} if row.children else {}
    )
    last, has_succeeded = jobs.last_stage(tx, row), row.status == JobStatus.SUCCEEDED
    dataset_name = select(func.coalesce(DatasetRow.title, DatasetRow.name)).where(DatasetRow.id == row.dataset_id)
    return {
        **_owned(row, row.status),
        "name": row.name,
        "dataset": row.dataset_id,
        "dataset_name": tx.scalar(dataset_name),
        "label": last.label,
        "stage": parent.children.index(row.id) + 1 if parent and jobs.has_stages(parent) else None,
        "metric": last.plan and last.plan.metric,
        "epochs_trained": row.epochs_trained,
        "model": last.model_id if has_succeeded else None,
        "winner": last.winner if has_succeeded else None,
        "parts": [_part_record(tx, children[child_id], row) for child_id in row.children if child_id in children],
    }


def _webhook_record(row: WebhookRow | None) -> dict[str, Any] | None:
    if row is None:
        return None
    status = "pending" if row.due_at is not None else "failed" if row.error else "delivered"
    return {"url": row.url, "status": status, "attempts": row.attempts, "error": row.error}


def _function(job: JobRow) -> str | None:
    """The spec may be long, so it is read only while there is no plan."""
    code = job.plan.code if job.plan else None if job.dataset_id else job.spec.code
    return code.function if code else None


def _maximizes(plan: Plan) -> bool | None:
    """None if the metric came from a plugin that is no longer installed."""
    if plan.code:
        return plan.code.maximize
    return registry.metrics.create(plan.metric).maximize if plan.metric in registry.metrics.names() else None


def _seconds_left(tx: Transaction, job: JobRow) -> float | None:
    if job.plan is None or job.plan.time is None or job.status in ENDED_JOB:
        return None
    return round(max(job.plan.time - job.seconds_before - jobs.elapsed(job, tx.now), 0.0), 3)


def definition_record(row: DefinitionRow) -> dict[str, Any]:
    return {
        **row.spec.settings(),
        "status": row.status,
        "reason": row.reason,
        "epoch": row.epoch,
        "score": row.score,
        "merit": row.best_merits[-1] if row.best_merits else None,
        "best_epoch": row.best_epoch or None,
        "kept": row.weights is not None,
        "seconds": round(row.seconds, 3),
        "generation": row.generation,
        "parent": row.parent,
        "forked_at": row.forked_at or None,
        "measures": {name: value for name, value in (row.measures or {}).items() if name != "seconds"},
        "evaluations": row.evaluations,
        "bytes_seen": row.n_bytes or None,
        "bytes_per_second": round(row.n_bytes / row.seconds) if row.n_bytes else None,
    }


def definitions_page(rows: Iterable[DefinitionRow]) -> dict[str, Any]:
    """All of them, on one page."""
    return {"items": list(map(definition_record, rows)), "next": None}


def importance_page(ranked: Iterable[DefinitionRow]) -> dict[str, Any]:
    scored = [(row.spec.params, row.best_merits[-1]) for row in ranked if definitions.is_ranked(row)]
    return {"items": [{"name": name, "importance": share} for name, share in importances(scored)], "next": None}


def detailed_record(row: DefinitionRow, curve: list[dict[str, Any]]) -> dict[str, Any]:
    is_installed = row.spec.family in registry.families.names()
    keys = load_family(row.spec.family).training_keys if is_installed else row.spec.settings()["training"]
    return definition_record(row) | {"curve": curve, "training_keys": list(keys)}


def epoch_record(row: EpochRow) -> dict[str, Any]:
    stored = ("epoch", "train_loss", "train_score", "validation_loss", "validation", "classes", "seconds")
    seconds = sum(spent for phase, spent in row.seconds.items() if phase not in ("validation", "checkpoint"))
    counts = {"rows_per_second": row.n_rows, "bytes_per_second": row.n_bytes}
    rates = {key: round(count / seconds) if count and seconds else None for key, count in counts.items()}
    return {key: getattr(row, key) for key in stored} | rates


def model_record(tx: Transaction, row: ModelRow) -> dict[str, Any]:
    is_ready = row.status == ModelStatus.READY
    return {
        **(row.manifest.to_json() if row.manifest and is_ready else {}),
        **_owned(row, row.status),
        "name": row.name,
        "aliases": aliases.names_of(tx, row),
        "job": row.job_id,
    }


def accepted(record: dict[str, Any], collection: str) -> tuple[dict[str, Any], dict[str, str]]:
    return record, {"Location": f"/v1/{collection}/{record['id']}"}
