"""How every chunk begins: it reads its definition, settles the hardware, and holds the definition to the limits."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, select

from keirin.store import jobs, recordings, replicas
from keirin.store.tables import DatasetRow, DefinitionRow, EpochRow, RecordingRow, ReplicaRow
from keirin_worker.chunks.hardware import settle_hardware
from keirin_worker.chunks.learner_factory import LearnerFactory
from keirin_worker.chunks.measures import measure, refusal
from keirin_worker.chunks.run import Outcome
from keirin_worker.runtime.lease import Lease, LeaseLost
from keirin_worker.runtime.slot import Slot

_IS_BEST = (EpochRow.definition_id == DefinitionRow.id) & (EpochRow.epoch == DefinitionRow.best_epoch)
_SUBJECT = (
    select(DefinitionRow, DatasetRow, EpochRow.validation)
    .join_from(DefinitionRow, DatasetRow, DatasetRow.id == bindparam("dataset"))
    .outerjoin(EpochRow, _IS_BEST)
    .where(DefinitionRow.id == bindparam("definition"))
)


class Begun(NamedTuple):
    row: DefinitionRow
    factory: LearnerFactory
    outcome: Outcome  # which has an ending if the definition may not race
    replicas: Sequence[ReplicaRow]  # that this chunk is to average
    recordings: Sequence[RecordingRow]  # that it may replay
    best_log_loss: float
    deadline: float  # on time.monotonic()


def begin_chunk(slot: Slot, lease: Lease) -> Begun:
    assert lease.job is not None
    with slot.store.read() as tx:
        found = tx.execute(_SUBJECT, {"definition": lease.task.definition_id, "dataset": lease.job.dataset_id})
        row, dataset, best = found.first() or (None, None, None)
        if row is None or dataset is None or dataset.profile is None:
            raise LeaseLost
        stored = [] if lease.task.shard else replicas.of(tx, row)
        recorded = recordings.of(tx, row)
        seconds_left = math.inf if lease.job.time_limit is None else jobs.seconds_left(lease.job, tx.now)
    deadline, outcome = time.monotonic() + seconds_left, Outcome()
    plan = settle_hardware(slot, lease.job, dataset.profile.kind)
    factory = LearnerFactory(slot, plan, row.spec, job=lease.job, dataset=dataset, on_step=lease.check)
    outcome.backbones = [file for file in factory.backbones if not factory.stored_backbone(file)]
    if row.measures is None and plan.measures:  # no screening has measured it
        with outcome.failing_as("could not be measured"):
            outcome.measures = measure(factory.setup)
            outcome.ending = refusal(outcome.measures, plan.limits)
            outcome.is_refused = outcome.ending is not None
    return Begun(row, factory, outcome, stored, recorded, (best or {}).get("log_loss", math.inf), deadline)
