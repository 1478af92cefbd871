"""Turns a spec into a job, with a child for each of its datasets, labels and stages."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from keirin.errors import ConflictError, InputError, NotFoundError, quoted, suggest
from keirin.planning.planner import plan_job
from keirin.spec.records import JobSpec, Report
from keirin.statuses import ENDED_JOB, DatasetStatus, JobStatus
from keirin.store import definitions, dispatch, jobs, tags, webhooks
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import CodeRow, DatasetRow, JobRow, ModelRow
from keirin_api import quotas
from keirin_api.context import current_owner, current_store, owned
from keirin_api.derived_datasets import derived, start_preparing
from keirin_api.resources.models import ready_bundle


def try_planning(spec: JobSpec) -> None:
    """Refuse a spec that its dataset rules out. If that is not ready, or is made for a label, the scheduler will."""
    with current_store().read() as tx:
        dataset, start = _usable_dataset(tx, spec, lock=False), _start_model(tx, spec, lock=False)
        spec = _with_reports(tx, spec)
    if spec.datasets:
        for dataset_id in dict.fromkeys([spec.dataset, *spec.datasets]):
            try_planning(replace(spec, dataset=dataset_id, datasets=()))
    elif not spec.labels:
        for place, stage in enumerate(spec.stages):
            with _within_stage(place):
                try_planning(replace(stage, dataset=spec.dataset))
        if dataset.profile and not spec.stages:
            plan_job(spec, dataset.profile, dataset.parts, start=start.manifest if start else None)


def submit(
    tx: Transaction,
    spec: JobSpec,
    *,
    parent: JobRow | None = None,
    after: JobRow | None = None,
    seconds_before: float = 0.0,
) -> JobRow:
    if parent is None:
        quotas.check_jobs(tx)  # its lock comes first, since the children go on to lock other datasets and models
    dataset, start, spec = _usable_dataset(tx, spec), _start_model(tx, spec), _with_reports(tx, spec)
    spec = replace(spec, start_from=start.id) if start else spec  # an alias may move
    has_children = bool(spec.stages or spec.labels or spec.datasets)
    job = _queued(
        tx,
        spec,
        parent,
        after_id=after.id if after else None,
        label=None if spec.labels or spec.datasets else (dataset.profile or dataset.options).label,
        start_manifest=start.manifest if start else None,
        start_bundle=start.bundle if start else None,
        seconds_before=seconds_before,
        time_limit=None if has_children else spec.time,
    )
    job.children = [child.id for child in _children(tx, spec, job, dataset)]
    return job


def submit_code(tx: Transaction, spec: JobSpec, code: CodeRow, seconds_before: float) -> JobRow:
    quotas.check_jobs(tx)
    return _queued(tx, spec, None, code=code.content, seconds_before=seconds_before, time_limit=spec.time)


def _queued(tx: Transaction, spec: JobSpec, parent: JobRow | None, **columns: Any) -> JobRow:
    job = JobRow(
        id=new_id("job"),
        owner=current_owner(),
        created_at=tx.now,
        status=JobStatus.QUEUED,
        parent_id=parent.id if parent else None,
        name=None if parent else spec.name,
        priority=parent.priority if parent else spec.priority,
        dataset_id=spec.dataset,
        spec=spec,
        irreproducible=None if spec.time is None else "`time` makes the result depend on the clock",
        **columns,
    )
    tx.add(job)
    tx.flush()
    if parent is None:
        tags.replace(tx, job, spec.tags)
        if spec.webhook:
            webhooks.add(tx, current_store().settings, job, spec.webhook)
    jobs.set_status(tx, job, JobStatus.QUEUED)
    dispatch.enqueue_schedule(tx, job)
    return job


def _children(tx: Transaction, spec: JobSpec, job: JobRow, dataset: DatasetRow) -> list[JobRow]:
    if spec.datasets:
        ids = dict.fromkeys([spec.dataset, *spec.datasets])
        return [submit(tx, replace(spec, dataset=dataset_id, datasets=()), parent=job) for dataset_id in ids]
    if spec.labels:
        ids = dict.fromkeys(_for_label(tx, dataset, label, spec).id for label in spec.labels)
        return [submit(tx, replace(spec, dataset=dataset_id, labels=()), parent=job) for dataset_id in ids]
    stages: list[JobRow] = []
    for place, stage in enumerate(spec.stages):
        with _within_stage(place):
            before = stages[-1] if stages else None
            stages.append(submit(tx, replace(stage, dataset=spec.dataset), parent=job, after=before))
    return stages


@contextmanager
def _within_stage(place: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        fields = {f"stages[{place}].{field}": problem for field, problem in error.fields.items()}
        raise InputError(f"stages[{place}].{error}", fields=fields) from None


def _for_label(tx: Transaction, dataset: DatasetRow, label: str, spec: JobSpec) -> DatasetRow:
    """The other labels are dropped, since they would not be known when predicting."""
    if dataset.profile and label not in (columns := dataset.profile.names):
        advice = suggest(label, columns) if columns else "Its folders are its only label."
        raise InputError.at("labels", f"The dataset has no column {quoted(label)}. {advice}")
    own = dataset.profile.label if dataset.profile else dataset.options.label
    if own is None:
        advice = "Wait until it is ready, or upload it with a `label`."
        raise InputError.at("labels", f"The dataset's own label, which is left out, is not known yet. {advice}")
    others = sorted({*dataset.options.drop, *spec.labels, own} - {label})
    kinds = {name: kind for name, kind in dataset.options.kinds.items() if name != label}
    given = {"label": label, "drop": others, "kinds": kinds, "task": dataset.options.task if label == own else None}
    return start_preparing(tx, derived(dataset, given, has_new_test=False))


def _with_reports(tx: Transaction, spec: JobSpec) -> JobSpec:
    """A job's id gives way to its ranked definitions, so that it may be deleted."""
    if spec.search and spec.search.affinity:
        spec = replace(spec, search=replace(spec.search, affinity=_rows(tx, spec.search.affinity, "search.affinity")))
    if spec.from_report and spec.from_report.report:
        rows = _rows(tx, spec.from_report.report, "from_report.report")
        spec = replace(spec, from_report=replace(spec.from_report, report=rows[: spec.from_report.top]))
    return spec


def _rows(tx: Transaction, report: Report, field: str) -> Report:
    if not isinstance(report, str):
        return report
    job = owned(tx, JobRow, report, field=field)
    if job.spec.code:
        raise InputError.at(field, f"Job {job.id} raced your own code, so its definitions have no family.")
    if job.status not in ENDED_JOB or not (rows := definitions.report_rows(tx, jobs.last_stage(tx, job))):
        raise InputError.at(field, f"Job {job.id} has not ended with a ranked definition.")
    return rows


def _usable_dataset(tx: Transaction, spec: JobSpec, *, lock: bool = True) -> DatasetRow:
    assert spec.dataset is not None
    dataset = owned(tx, DatasetRow, spec.dataset, lock=lock, field="dataset")
    if dataset.status == DatasetStatus.FAILED:
        raise InputError.at("dataset", f"It could not be prepared. {dataset.error}")
    return dataset


def _start_model(tx: Transaction, spec: JobSpec, *, lock: bool = True) -> ModelRow | None:
    if spec.start_from is None:
        return None
    try:
        model = owned(tx, ModelRow, spec.start_from, lock=lock)
        ready_bundle(model)
    except (NotFoundError, ConflictError) as error:
        raise InputError.at("start_from", str(error)) from None
    return model
