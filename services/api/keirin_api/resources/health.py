"""/healthz, /readyz and /metrics. They need no token, and tell nothing of any owner."""

from collections import Counter
from collections.abc import Iterator

from flask import Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from keirin.runtime.broker import QUEUES
from keirin.statuses import JobStatus, TaskStatus
from keirin.store import workers
from keirin.store.tables import IdentityRow, JobRow, TaskRow
from keirin_api.base_app import HealthSchema, add_liveness_probe
from keirin_api.context import current_store
from keirin_api.parsing import Blueprint

_OPEN = (TaskStatus.PENDING, TaskStatus.LEASED)

blueprint = Blueprint("health", __name__)
add_liveness_probe(blueprint)


@blueprint.get("/readyz")
@blueprint.doc(security=[])
@blueprint.response(200, HealthSchema)
def readiness() -> dict[str, str]:
    """The database answers. The broker need not: work is accepted without it, and starts when it returns."""
    with current_store().read() as tx:
        tx.scalars(select(IdentityRow.id)).one()
    return {"status": "ready"}


@blueprint.get("/metrics")
@blueprint.doc(security=[])
@blueprint.response(200, {"type": "string"}, content_type="text/plain")
def metrics() -> Response:
    """Counts for Prometheus."""
    return Response(generate_latest(_Tables()), content_type=CONTENT_TYPE_LATEST)


class _Tables(Collector):
    """Reads the tables at each scrape, so that every API process reports the same."""

    def collect(self) -> Iterator[Metric]:
        with current_store().read() as tx:
            by_status = dict(tx.execute(select(JobRow.status, func.count()).group_by(JobRow.status)).all())
            open_tasks = select(TaskRow.name, TaskRow.status, func.count()).where(
                TaskRow.status.in_(_OPEN), TaskRow.queue.is_(None)
            )
            by_queue = Counter[tuple[str, TaskStatus]]()
            for name, state, count in tx.execute(open_tasks.group_by(TaskRow.name, TaskRow.status)):
                by_queue[QUEUES[name], state] += count
            slots = Counter(row.queue for row in workers.present(tx))
            n_epochs = tx.scalar(select(func.sum(JobRow.epochs_trained))) or 0
            unscheduled = JobRow.status.in_([JobStatus.QUEUED, JobStatus.RUNNING]) & JobRow.plan.is_not(None)
            owed_at = tx.scalar(
                select(func.min(JobRow.schedule_owed_at)).where(unscheduled, JobRow.decided_at.is_(None))
            )
            lag = max(tx.now - owed_at, 0) if owed_at else 0
        jobs = GaugeMetricFamily("keirin_jobs", "Jobs, by status.", labels=["status"])
        for status in JobStatus:
            jobs.add_metric([status], by_status.get(status, 0))
        yield jobs
        tasks = GaugeMetricFamily("keirin_tasks", "Tasks waiting or under way.", labels=["queue", "status"])
        for queue in ("prepare", "train"):
            for state in _OPEN:
                tasks.add_metric([queue, state], by_queue[queue, state])
        yield tasks
        present = GaugeMetricFamily("keirin_workers", "Slots that are there.", labels=["queue"])
        for queue in dict.fromkeys(QUEUES.values()):
            present.add_metric([queue], slots[queue])
        yield present
        yield CounterMetricFamily("keirin_epochs", "Epochs trained for the jobs that are stored.", n_epochs)
        yield GaugeMetricFamily("keirin_schedule_lag_seconds", "The longest wait for the scheduler.", lag)
