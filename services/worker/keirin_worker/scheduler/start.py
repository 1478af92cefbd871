"""Plans a job once its dataset and the stage before it are ready, and enters its first definitions."""

from dataclasses import replace
from functools import partial

from sqlalchemy import select

from keirin.errors import InputError
from keirin.planning.own_code import plan_code
from keirin.planning.plan import Plan, SearchProgress
from keirin.planning.planner import awaits_pace, plan_job
from keirin.plugins import Definition
from keirin.spec.records import OF_THE_SCORES
from keirin.statuses import DatasetStatus, DefinitionStatus, JobStatus
from keirin.store import definitions, events, jobs, workers
from keirin.store.database import Transaction
from keirin.store.tables import DatasetRow, DefinitionRow, JobRow
from keirin_worker.scheduler.chunk_queue import depends_on_order


def start(tx: Transaction, job: JobRow) -> bool:
    """False while it must wait."""
    if job.spec.code:
        _enter(tx, job, *plan_code(job.spec))
        return True
    dataset, before = tx.get_one(DatasetRow, job.dataset_id), tx.get(JobRow, job.after_id) if job.after_id else None
    if dataset.status == DatasetStatus.FAILED:
        raise InputError(f"The dataset could not be prepared. {dataset.error}")
    if dataset.profile is None or (before and before.status != JobStatus.SUCCEEDED):
        return False
    profile, asked = dataset.profile, job.spec
    if before and asked.from_report and asked.from_report.report is None:
        if before.stop_at_reached and asked.from_report.top > 1:
            jobs.note_irreproducible(job, "stop_at ended the stage before, so its runners-up are a matter of timing")
        asked = replace(asked, from_report=replace(asked.from_report, report=definitions.report_rows(tx, before)))
    followers = select(JobRow.id).where(JobRow.parent_id == job.parent_id, JobRow.after_id == job.id)
    if job.parent_id and tx.scalar(followers):
        asked = replace(asked, refit=False)  # the next stage makes a model of its own, or measures this one
    finalists = definitions.finalists(tx, before) if before and asked.only_evaluates else []
    if before and before.plan and finalists:
        inherited = {key: getattr(before.plan, key) for key in OF_THE_SCORES}
        asked = replace(asked, definitions=tuple(row.spec for row in finalists), **inherited)
    has_gpu = bool(asked.time) and any((one.device or "").startswith("cuda") for one in workers.present(tx))
    plan, entrants = plan_job(
        asked, profile, dataset.parts, start=job.start_manifest, has_gpu=has_gpu, warn=partial(events.warn, tx, job)
    )
    rows = _enter(tx, job, plan, entrants)
    job.task, job.label = profile.task, profile.label
    job.search = SearchProgress(awaits_pace=awaits_pace(asked, profile))
    for source, row in zip(finalists, rows, strict=False):
        _take_over(tx, source, row)
    if before and before.irreproducible:
        jobs.note_irreproducible(job, before.irreproducible)
    return True


def _enter(tx: Transaction, job: JobRow, plan: Plan, entrants: list[Definition]) -> list[DefinitionRow]:
    job.plan, job.search = plan, SearchProgress()
    if depends_on_order(plan):
        jobs.note_irreproducible(job, f"the policy {plan.race.policy} depends on the order in which results arrive")
    if "latency" in plan.measures:
        jobs.note_irreproducible(job, "measured latency depends on the machine and its load")
    return [definitions.add(tx, job, position, definition) for position, definition in enumerate(entrants)]


def _take_over(tx: Transaction, source: DefinitionRow, row: DefinitionRow) -> None:
    definitions.copy_progress(tx, source, row)
    row.status, row.reason = DefinitionStatus.COMPLETED, "trained in the stage before"
