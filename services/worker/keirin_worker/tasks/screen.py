"""screen_candidates: measures a batch of proposals against the limits, and scores them for a filter."""

import time
from typing import Any

from keirin.nets import devices
from keirin.store import candidates, dispatch
from keirin.store.tables import DatasetRow
from keirin_worker.chunks.hardware import settle_hardware
from keirin_worker.chunks.measures import filter_score, measure, refusal, row_seconds
from keirin_worker.chunks.setup import Setup
from keirin_worker.runtime.errors import in_words
from keirin_worker.runtime.lease import Lease, LeaseLost
from keirin_worker.runtime.slot import Slot


def screen_candidates(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept(), devices.watched(slot.device):
        assert lease.job is not None
        with slot.store.read() as tx:
            rows, dataset = candidates.of_task(tx, task_id), tx.get(DatasetRow, lease.job.dataset_id)
        if dataset is None or not (dataset.profile and dataset.encoded):
            raise LeaseLost
        plan, data = settle_hardware(slot, lease.job, dataset.profile.kind), slot.datasets.get(dataset.encoded)
        findings = []
        for row in rows:
            lease.check()
            setup = Setup(row.spec, plan, data, plan.target(dataset.profile), str(slot.device), lease.check)
            findings.append(_findings(setup, is_probe=row.point is None))
        devices.exit_if_unusable(slot.device)
        with lease.commit() as (tx, held):
            assert held.job is not None
            for row, (measures, reason) in zip(candidates.of_task(tx, task_id), findings, strict=True):
                row.measures, row.refusal = measures, reason
            dispatch.enqueue_schedule(tx, held.job)


def _findings(setup: Setup, *, is_probe: bool) -> tuple[dict[str, Any] | None, str | None]:
    plan, started = setup.plan, time.monotonic()
    try:
        if is_probe:
            return {"row_seconds": row_seconds(setup)}, None
        measures = measure(setup)
        reason = refusal(measures, plan.limits)
        if plan.search and plan.search.filter and not reason:
            measures["filter"] = filter_score(setup, plan.search.filter)
    except Exception as error:
        return None, f"it could not be measured ({in_words(error).replace(':', ',')})"
    return measures | ({} if plan.time is None else {"seconds": time.monotonic() - started}), reason
