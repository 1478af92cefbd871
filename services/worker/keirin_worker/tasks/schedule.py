"""schedule_job: one pass of the scheduler over a job. Messages for one job merge into one while it is busy."""

import logging

from sqlalchemy.exc import SQLAlchemyError

from keirin.errors import InputError
from keirin.statuses import ENDED_JOB, JobStatus
from keirin.store import jobs
from keirin_worker.runtime.slot import Slot
from keirin_worker.scheduler.advance import advance
from keirin_worker.scheduler.parents import follow_children
from keirin_worker.scheduler.refit import advance_refit
from keirin_worker.scheduler.standings import standings_of
from keirin_worker.scheduler.start import start

log = logging.getLogger(__name__)


def schedule_job(slot: Slot, job_id: str) -> None:
    # One short transaction under the job's lock, so it needs no lease: a crash leaves it pending.
    with slot.store.write() as tx:
        job = jobs.lock(tx, job_id)
        if job and job.children and job.status == JobStatus.PAUSED:  # a paused child may still end its packing
            jobs.follow_pauses(tx, job)
        if job is None or job.status in (*ENDED_JOB, JobStatus.PAUSED):
            return
        if job.schedule_owed_at is None:  # a duplicate
            return
        try:
            if job.children:
                follow_children(tx, job)
            elif job.decided_at is not None:
                job.schedule_owed_at = None
                advance_refit(tx, job)
            elif job.plan is not None or start(tx, job):
                job.schedule_owed_at = None
                advance(tx, job, standings_of(slot.store, job_id))
        except SQLAlchemyError:
            raise
        except InputError as error:
            jobs.end(tx, job, JobStatus.FAILED, error=str(error))
        except Exception as error:  # a policy is a pure function, so trying again would fail again
            log.exception("cannot schedule %s", job_id)
            jobs.end(tx, job, JobStatus.FAILED, error=f"Scheduling failed: {type(error).__name__}: {error}")
