"""schedule_job: asks the rules and the search what is certain, and owes the chunks that follow. Loads no torch."""

import logging
import math
from dataclasses import replace

from sqlalchemy.exc import SQLAlchemyError

from keirin import registry
from keirin.errors import InputError
from keirin.plugins import Policy, RaceState
from keirin.spec.records import JobSpec
from keirin.statuses import ENDED_JOB, DefinitionStatus, JobStatus
from keirin.store import definitions, dispatch, events, features, jobs
from keirin.store.database import Transaction
from keirin.store.tables import JobRow
from keirin_worker.race.heats import InHeats
from keirin_worker.race.lockstep import Lockstep
from keirin_worker.race.merit import Scale
from keirin_worker.race.rules import Ruling, best_so_far, rule
from keirin_worker.runtime.slot import Slot
from keirin_worker.scheduler import generations, pbt, time_budget
from keirin_worker.scheduler.chunk_order import Line
from keirin_worker.scheduler.context import SearchContext
from keirin_worker.scheduler.finish import N_CANDIDATES, declare_winner
from keirin_worker.scheduler.parents import follow_children
from keirin_worker.scheduler.standings import Standings, standings_of
from keirin_worker.scheduler.start import enter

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
            if job.children:
                follow_children(tx, job)
            elif job.plan is not None or enter(tx, job):
                job.schedule_owed_at = None
                _advance(tx, job, standings_of(slot.store, job_id))
        except SQLAlchemyError:
            raise
        except InputError as error:
            jobs.end(tx, job, JobStatus.FAILED, error=str(error))
        except Exception as error:  # a policy is a pure function, so trying again would fail again
            log.exception("cannot schedule %s", job_id)
            jobs.end(tx, job, JobStatus.FAILED, error=f"Scheduling failed: {type(error).__name__}: {error}")


def _advance(tx: Transaction, job: JobRow, standings: Standings) -> None:
    assert job.plan is not None
    spec = JobSpec.from_json(job.plan)
    scale = Scale.of(spec)
    standings.refresh(tx, job)
    context = SearchContext(tx, job, spec, frozenset(standings.live))
    time_is_up = spec.time is not None and _is_time_up(context, standings)
    ruling = rule(
        RaceState(runners=tuple(standings.runners.values()), max_epochs=spec.race.max_epochs, perfect=scale.perfect),
        _policy(context, standings),
        stop_at=scale.stop_at,
        time_is_up=time_is_up,
        generations=standings.generations if spec.time is None else None,
    )
    # Under `asha`, one may fall behind while its next chunk is out. It is judged again once that is in.
    busy = definitions.with_open_chunk(tx, job)
    pruned = (ruling.pruned.keys() & standings.live) - busy
    for row in definitions.at(tx, job, pruned):
        definitions.set_status(tx, job, row, DefinitionStatus.PRUNED, ruling.pruned[row.position])
    is_decided = ruling.stop_at_reached or (time_is_up and ruling.winner is not None)
    if spec.search and _search(replace(context, live=context.live - pruned), standings, ruling, is_decided):
        # What was added is read like any other change, once it is committed.
        dispatch.enqueue_schedule(tx, job)
        return
    more_may_come = spec.search is not None and not is_decided and not context.progress.is_over
    if ruling.is_over and not more_may_come:
        _note_lateness(context)
        declare_winner(tx, job, spec, definitions.of_job(tx, job.id), ruling)
        return
    if time_is_up and not context.progress.was_late:
        events.warn(tx, job, "The time was up before any epoch had finished. The race ends with the first.")
        context.note(was_late=True)
    if not busy and not ruling.train and not ruling.is_over:
        raise InputError(f"Policy {spec.race.policy} lets no definition go on, and ends none.")
    _owe_chunks(tx, job, spec, standings.live - busy - ruling.pruned.keys(), standings, ruling)
    keep = max(spec.keep, N_CANDIDATES if spec.ensemble else 0)
    for row in definitions.at(tx, job, list(standings.out_of_the_running(keep=keep, stop_at=scale.stop_at))):
        definitions.drop_weights(tx, job, row)


def _policy(context: SearchContext, standings: Standings) -> Policy:
    race, search = context.spec.race, context.spec.search
    own = {generations.POPULATION: Lockstep(pbt.next_round(context))} if search and search.algorithm == "pbt" else {}
    return InHeats(registry.policies.create(race.policy, race), standings.heats, own=own)


def _search(context: SearchContext, standings: Standings, ruling: Ruling, is_decided: bool) -> bool:
    """Whether the search changed the field."""
    before, search = context.progress, context.spec.search
    if not before.is_over and not is_decided:
        generations.step(context, standings.generations)
        after = context.progress
        return (after.generation, after.awaits_pace) != (before.generation, before.awaits_pace)
    may_copy = search is not None and search.algorithm == "pbt" and not ruling.is_over
    return may_copy and pbt.step(context, standings.runners, standings.heats)


def _is_time_up(context: SearchContext, standings: Standings) -> bool:
    job, time = context.job, context.spec.time
    assert time is not None
    for_packing = time_budget.packing_seconds(context, best_so_far(standings.runners.values()))
    job.time_limit = time - job.seconds_before - min(for_packing, time / 2)
    return jobs.seconds_left(job, context.tx.now) <= 0


def _note_lateness(context: SearchContext) -> None:
    if context.progress.was_late:
        job = context.job
        needed = job.seconds_before + jobs.elapsed(job, context.tx.now) + time_budget.packing_seconds(context, None)
        start_up = f", {job.seconds_before:.1f} s of it to start" if job.seconds_before else ""
        advice = f"It needs at least {math.ceil(needed)} s{start_up}."
        events.warn(context.tx, job, f"A time of {context.spec.time:g} s is too small for one epoch. {advice}")


def _owe_chunks(
    tx: Transaction, job: JobRow, spec: JobSpec, idle: set[int], standings: Standings, ruling: Ruling
) -> None:
    line = Line(spec, [standings.runners[position] for position in standings.live - ruling.pruned.keys()])
    for row in definitions.at(tx, job, idle & (ruling.train.keys() | standings.training)):
        if row.position in ruling.train and not features.must_wait(tx, job, row):
            until, decision_epoch = ruling.train[row.position], ruling.decision_epochs[row.position]
            to_epoch, turn = min(row.epoch + line.chunk_epochs(row), until), line.turn(row, until)
            dispatch.enqueue_chunk(tx, row, to_epoch=to_epoch, decision_epoch=decision_epoch, turn=turn)
        else:
            definitions.set_status(tx, job, row, DefinitionStatus.WAITING)
    dispatch.send_next_chunks(tx, job)
