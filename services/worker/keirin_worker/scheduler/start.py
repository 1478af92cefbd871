"""Plans a job once its dataset and the stage before it are ready, and enters its first definitions."""

from dataclasses import replace
from functools import partial

from keirin import registry
from keirin.data.profile import Profile
from keirin.data.summary import Parts
from keirin.errors import InputError
from keirin.planning.planner import awaits_pace, plan
from keirin.spec.records import Definition, JobSpec
from keirin.statuses import DatasetStatus, DefinitionStatus, JobStatus
from keirin.store import definitions, events, jobs
from keirin.store.database import Transaction
from keirin.store.tables import DatasetRow, DefinitionRow, JobRow

_OF_THE_SCORES = ("metric", "positive", "tune_threshold", "objectives", "seed", "precision", "threads")


def enter(tx: Transaction, job: JobRow) -> bool:
    """False while it must wait."""
    dataset, before = tx.get_one(DatasetRow, job.dataset_id), tx.get(JobRow, job.after_id) if job.after_id else None
    if dataset.status == DatasetStatus.FAILED:
        raise InputError(f"The dataset could not be prepared. {dataset.error}")
    if dataset.profile is None or (before and before.status != JobStatus.SUCCEEDED):
        return False
    profile, parts = Profile.from_json(dataset.profile), Parts(**dataset.parts) if dataset.parts else None
    asked = JobSpec.from_json(job.spec)
    if before and asked.from_report and asked.from_report.report is None:
        if before.stop_at_reached and asked.from_report.top > 1:
            jobs.note_irreproducible(job, "stop_at ended the stage before, so its runners-up are a matter of timing")
        asked = replace(asked, from_report=replace(asked.from_report, report=definitions.report_rows(tx, before)))
    finalists = definitions.finalists(tx, before) if before and asked.only_evaluates else []
    if before and before.plan and finalists:
        inherited = {key: before.plan[key] for key in _OF_THE_SCORES}
        asked = replace(asked, definitions=tuple(Definition.from_json(row.spec) for row in finalists), **inherited)
    spec = plan(asked, profile, parts, start=job.start_manifest, warn=partial(events.warn, tx, job))
    job.plan = replace(spec, definitions=None, from_report=None).to_json()
    job.task, job.label, job.search = profile.task, profile.label, {"awaits_pace": awaits_pace(asked, profile)}
    rows = [
        definitions.add(tx, job, position, definition) for position, definition in enumerate(spec.definitions or ())
    ]
    for source, row in zip(finalists, rows, strict=False):
        _take_over(tx, source, row)
    if getattr(registry.policies.create(spec.race.policy, spec.race), "depends_on_order", False):
        jobs.note_irreproducible(job, f"the policy {spec.race.policy} depends on the order in which results arrive")
    if "latency" in spec.measures:
        jobs.note_irreproducible(job, "measured latency depends on the machine and its load")
    if before and before.irreproducible:
        jobs.note_irreproducible(job, before.irreproducible)
    return True


def _take_over(tx: Transaction, source: DefinitionRow, row: DefinitionRow) -> None:
    definitions.copy_progress(tx, source, row)
    row.status, row.reason = DefinitionStatus.COMPLETED, "trained in the stage before"
