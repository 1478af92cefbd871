"""A job with stages, labels or datasets trains nothing itself. It follows its children, and ends when they have."""

from sqlalchemy import select

from keirin.errors import quoted
from keirin.runtime.broker import SCHEDULE_JOB
from keirin.statuses import ENDED_JOB, JobStatus
from keirin.store import jobs
from keirin.store.database import Transaction
from keirin.store.tables import JobRow


def follow_children(tx: Transaction, job: JobRow) -> None:
    by_id = {child.id: child for child in tx.scalars(select(JobRow).where(JobRow.parent_id == job.id))}
    children = [by_id[child_id] for child_id in job.children]
    are_stages = jobs.has_stages(job)
    job.epochs_trained = sum(child.epochs_trained for child in children)
    job.seconds = (sum if are_stages else max)([jobs.elapsed(child, tx.now) for child in children])
    job.irreproducible = next((child.irreproducible for child in children if child.irreproducible), None)
    if job.status == JobStatus.QUEUED and any(child.status != JobStatus.QUEUED for child in children):
        jobs.set_status(tx, job, JobStatus.RUNNING)
    unfinished = [child for child in children if child.status not in ENDED_JOB]
    failed = next((child for child in children if child.status in (JobStatus.FAILED, JobStatus.CANCELLED)), None)
    if failed and (are_stages or not unfinished):  # another label's race is worth finishing, and a later stage is not
        which = (
            f"Stage {children.index(failed) + 1}" if are_stages else f"The job for {quoted(failed.label or failed.id)}"
        )
        outcome = f"failed. {failed.error}" if failed.error else "was cancelled."
        jobs.end(tx, job, JobStatus.FAILED, error=f"{which} {outcome}")
    elif not unfinished:
        if are_stages:
            last = children[-1]
            job.task, job.label = last.task, last.label
        jobs.end(tx, job, JobStatus.SUCCEEDED)
    else:
        jobs.follow_pauses(tx, job)
        if are_stages and unfinished[0].plan is None:
            tx.send(SCHEDULE_JOB, unfinished[0].id)
