"""Settles what of a job's plan follows the device that works on it."""

from dataclasses import replace

from keirin.nets import devices
from keirin.planning.plan import AUTO, Plan
from keirin.store import events, jobs
from keirin.store.tables import JobRow
from keirin_worker.runtime.lease import LeaseLost
from keirin_worker.runtime.slot import Slot


def settle_hardware(slot: Slot, job: JobRow, data_kind: str) -> Plan:
    """The first worker to take a chunk settles the job's precision. Another kind of device gives other bits."""
    kind = devices.kind_of(slot.device) + " with CUDA graphs" * slot.uses_cuda_graphs
    if job.hardware is None or (job.hardware != kind and job.irreproducible is None):
        with slot.store.write() as tx:
            if (locked := jobs.lock(tx, job.id)) is None or locked.plan is None:
                raise LeaseLost
            job = locked
            job.hardware = job.hardware or kind
            if locked.plan.precision == AUTO:
                job.plan = replace(locked.plan, precision=devices.best_precision(slot.device, data_kind))
            if problem := _why_no_gpu(slot):
                events.warn(tx, job, f"A worker trains on the CPU, since its GPU cannot be used: {problem}.")
            if job.hardware != kind:
                jobs.note_irreproducible(job, f"it ran on both {job.hardware} and {kind}")
    assert job.plan is not None
    # The bits differ anyway, and emulating the other device's bf16 would be many times slower.
    return job.plan if job.hardware == kind or devices.has_bf16(slot.device) else replace(job.plan, precision="fp32")


def _why_no_gpu(slot: Slot) -> str | None:
    has_fallen_back = slot.device.type == "cpu" and slot.store.settings.device is None
    return devices.working_gpu(slot.config.index, None)[1] if has_fallen_back else None
