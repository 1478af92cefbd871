"""schedule_job: asks the rules what is certain, records it, and owes the chunks that follow. Loads no torch."""

import logging
from dataclasses import asdict, replace
from functools import partial

from sqlalchemy.exc import SQLAlchemyError

from keirin import registry
from keirin.data.profile import Profile
from keirin.data.summary import Parts
from keirin.errors import InputError
from keirin.plugins import RaceState
from keirin.spec.planning import plan
from keirin.spec.records import JobSpec, Race
from keirin.statuses import ENDED_JOB, DatasetStatus, DefinitionStatus, JobStatus
from keirin.store import definitions, dispatch, events, features, jobs
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import DatasetRow, DefinitionRow, JobRow
from keirin_worker.race.heats import InHeats
from keirin_worker.race.rules import Ruling, rule
from keirin_worker.scale import Scale
from keirin_worker.slot import Slot
from keirin_worker.standings import Standings, standings_of
from keirin_worker.tasks.verdict import N_CANDIDATES, declare_winner

_CHUNK_SECONDS = 0.5  # long beside a chunk's overhead, and short beside anybody's patience

log = logging.getLogger(__name__)


def schedule_job(slot: Slot, job_id: str) -> None:
    # One short transaction under the job's lock, so it needs no lease: a crash leaves it owed.
    with slot.store.write() as tx:
        job = jobs.lock(tx, job_id)
        if job is None or job.status in (*ENDED_JOB, JobStatus.PAUSED) or job.decided_at is not None:
            return
        if job.schedule_owed_at is None:  # a duplicate
            return
        try:
            if job.plan is not None or _plan(tx, job):
                job.schedule_owed_at = None
                _advance(tx, job, standings_of(slot.store, job_id))
        except SQLAlchemyError:
            raise
        except InputError as error:
            jobs.end(tx, job, JobStatus.FAILED, error=str(error))
        except Exception as error:  # a policy is a pure function, so trying again would fail again
            log.exception("cannot schedule %s", job_id)
            jobs.end(tx, job, JobStatus.FAILED, error=f"Scheduling failed: {type(error).__name__}: {error}")


def _plan(tx: Transaction, job: JobRow) -> bool:
    """Settle the spec and create the definitions. False while the dataset is still being prepared."""
    dataset = tx.get_one(DatasetRow, job.dataset_id)
    if dataset.status == DatasetStatus.FAILED:
        raise InputError(f"The dataset could not be prepared. {dataset.error}")
    if dataset.profile is None:
        return False
    profile, parts = Profile.from_json(dataset.profile), Parts(**dataset.parts) if dataset.parts else None
    spec = plan(
        JobSpec.from_json(job.spec), profile, parts, start=job.start_manifest, warn=partial(events.warn, tx, job)
    )
    job.plan, job.task = replace(spec, definitions=None).to_json(), profile.task
    tx.add_all(
        DefinitionRow(
            id=new_id("def"),
            job_id=job.id,
            position=position,
            name=definition.name,
            spec=asdict(definition),
            status=DefinitionStatus.WAITING,
        )
        for position, definition in enumerate(spec.definitions or ())
    )
    return True


def _advance(tx: Transaction, job: JobRow, standings: Standings) -> None:
    assert job.plan is not None
    spec = JobSpec.from_json(job.plan)
    scale = Scale.of(spec)
    standings.refresh(tx, job)
    time_is_up = jobs.seconds_left(job, tx.now) <= 0
    ruling = rule(
        RaceState(runners=tuple(standings.runners.values()), max_epochs=spec.race.max_epochs, perfect=scale.perfect),
        InHeats(registry.policies.create(spec.race.policy, spec.race), standings.heats),
        stop_at=scale.stop_at,
        time_is_up=time_is_up,
    )
    for row in definitions.at(tx, job, ruling.pruned.keys() & standings.live):
        definitions.set_status(tx, job, row, DefinitionStatus.PRUNED, ruling.pruned[row.position])
    if ruling.is_over:
        declare_winner(tx, job, spec, definitions.of_job(tx, job.id), ruling)
        return
    if time_is_up:
        events.warn(tx, job, "The time was up before any epoch had finished. The race ends with the first.")
    _owe_chunks(tx, job, spec.race, standings, ruling)
    keep = max(spec.keep, N_CANDIDATES if spec.ensemble else 0)
    for row in definitions.at(tx, job, list(standings.out_of_the_running(keep=keep, stop_at=scale.stop_at))):
        definitions.drop_weights(tx, job, row)


def _owe_chunks(tx: Transaction, job: JobRow, race: Race, standings: Standings, ruling: Ruling) -> None:
    busy = definitions.with_open_chunk(tx, job)
    if not busy and not ruling.train:
        raise InputError(f"Policy {race.policy} lets no definition go on, and ends none.")
    idle = standings.live - busy - ruling.pruned.keys()
    for row in definitions.at(tx, job, idle & (ruling.train.keys() | standings.training)):
        if row.position in ruling.train and not features.must_wait(tx, job, row):
            dispatch.owe_chunk(tx, row, to_epoch=min(row.epoch + _chunk_epochs(row, race), ruling.train[row.position]))
        else:
            definitions.set_status(tx, job, row, DefinitionStatus.WAITING)
    dispatch.send_next_chunks(tx, job)


def _chunk_epochs(row: DefinitionRow, race: Race) -> int:
    if race.epochs_per_chunk:
        return race.epochs_per_chunk
    return max(round(_CHUNK_SECONDS * row.epoch / row.seconds), 1) if row.seconds else 1
