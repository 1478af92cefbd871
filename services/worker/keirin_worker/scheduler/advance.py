"""One pass over a race: asks the rules and the search what is certain, and enqueues the chunks that follow."""

import math
from collections.abc import Callable
from dataclasses import replace

from keirin import registry
from keirin.errors import InputError
from keirin.plugins import Policy, RaceState
from keirin.runtime.broker import TRAIN_AHEAD
from keirin.statuses import DefinitionStatus
from keirin.store import definitions, dispatch, events, jobs
from keirin.store.database import Transaction
from keirin.store.tables import JobRow
from keirin_worker.race.heats import InHeats
from keirin_worker.race.lockstep import Lockstep
from keirin_worker.race.merit import MeritScale
from keirin_worker.race.rules import Ruling, best_so_far, rule
from keirin_worker.scheduler import chunk_queue, generations, pbt, probes, spare_slots, time_budget
from keirin_worker.scheduler.chunk_order import ChunkOrder
from keirin_worker.scheduler.context import SearchContext
from keirin_worker.scheduler.finish import declare_winner
from keirin_worker.scheduler.standings import Standings


def advance(tx: Transaction, job: JobRow, standings: Standings) -> None:
    assert job.plan is not None
    plan = job.plan
    scale = MeritScale.of(plan)
    standings.refresh(tx, job)
    context = SearchContext(tx, job, plan, frozenset(standings.live))
    if plan.code:
        probes.fail_if_all_would(context, list(standings.runners.values()))
    time_is_up = plan.time is not None and _is_time_up(context, standings)
    race = RaceState(runners=tuple(standings.runners.values()), max_epochs=plan.race.max_epochs, perfect=scale.perfect)
    ruling = rule(
        race,
        _policy(context, standings),
        stop_at=scale.stop_at,
        time_is_up=time_is_up,
        generations=standings.generations if plan.time is None else None,
    )
    # Under `asha`, one may fall behind while its next chunk is out. It is judged again once that is in.
    # What is only being trained ahead is not waited for.
    busy = definitions.with_open_chunk(tx, job)
    pruned = {one for one in ruling.pruned.keys() & standings.live if busy.get(one, TRAIN_AHEAD) == TRAIN_AHEAD}
    for row in definitions.at(tx, job, pruned):
        definitions.set_status(tx, job, row, DefinitionStatus.PRUNED, ruling.pruned[row.position])
    is_decided = ruling.stop_at_reached or (time_is_up and ruling.winner is not None)
    if plan.search and _search(replace(context, live=context.live - pruned), standings, ruling, is_decided):
        # What was added is read like any other change, once it is committed.
        dispatch.enqueue_schedule(tx, job)
        return
    more_may_come = plan.search is not None and not is_decided and not context.progress.is_over
    if ruling.is_over and not more_may_come:
        _note_lateness(context)
        declare_winner(tx, job, plan, standings, ruling)
        return
    if time_is_up and not context.progress.was_late:
        events.warn(tx, job, "The time was up before any epoch had finished. The race ends with the first.")
        context.note(was_late=True)
    if not busy.keys() - pruned and not ruling.train and not ruling.is_over:
        raise InputError(f"Policy {plan.race.policy} lets no definition go on, and ends none.")
    idle = standings.live - busy.keys() - ruling.pruned.keys()
    _enqueue_chunks(context, idle, standings, ruling)
    if waiting := idle - ruling.train.keys():
        _train_ahead(context, waiting, lambda: spare_slots.likely_survivors(race, _policy(context, standings), ruling))
    chunk_queue.send_next_chunks(tx, job)
    beaten = standings.out_of_the_running(keep=plan.keep, ensemble=plan.ensemble, stop_at=scale.stop_at)
    for row in definitions.at(tx, job, list(beaten)):
        definitions.drop_weights(tx, job, row)


def _policy(context: SearchContext, standings: Standings) -> Policy:
    race, search = context.plan.race, context.plan.search
    own = {generations.POPULATION: Lockstep(pbt.next_round(context))} if search and search.algorithm == "pbt" else {}
    return InHeats(registry.policies.create(race.policy, race), standings.heats, own=own)


def _search(context: SearchContext, standings: Standings, ruling: Ruling, is_decided: bool) -> bool:
    """Whether the search changed the field."""
    search = context.plan.search
    if not context.progress.is_over and not is_decided:
        return generations.step(context, standings.generations)
    may_copy = search is not None and search.algorithm == "pbt" and not ruling.is_over
    return may_copy and pbt.step(context, standings.runners, standings.heats)


def _is_time_up(context: SearchContext, standings: Standings) -> bool:
    context.job.time_limit = time_budget.race_limit(context, best_so_far(standings.runners.values()))
    return jobs.seconds_left(context.job, context.tx.now) <= 0


def _note_lateness(context: SearchContext) -> None:
    if context.progress.was_late:
        job = context.job
        needed = job.seconds_before + jobs.elapsed(job, context.tx.now) + time_budget.packing_seconds(context, None)
        start_up = f", {job.seconds_before:.1f} s of it to start" if job.seconds_before else ""
        advice = f"It needs at least {math.ceil(needed)} s{start_up}."
        events.warn(context.tx, job, f"A time of {context.plan.time:g} s is too small for one epoch. {advice}")


def _enqueue_chunks(context: SearchContext, idle: set[int], standings: Standings, ruling: Ruling) -> None:
    tx, job, plan = context.tx, context.job, context.plan
    first = probes.probes(context.rows) if plan.code and idle and not job.epochs_trained else ()
    live = [standings.runners[position] for position in standings.live - ruling.pruned.keys()]
    order = ChunkOrder(plan, live, first={row.position for row in first})
    may_spread = chunk_queue.n_spare_slots(tx, plan) > len(idle & ruling.train.keys())
    for row in definitions.at(tx, job, idle & (ruling.train.keys() | standings.training)):
        if row.position in ruling.train and not chunk_queue.awaits_features(tx, job, row):
            until, decision_epoch = ruling.train[row.position], ruling.decision_epochs[row.position]
            chunk_queue.enqueue_chunk(tx, row, order, until=until, decision_epoch=decision_epoch, may_spread=may_spread)
        else:
            definitions.set_status(tx, job, row, DefinitionStatus.WAITING)


def _train_ahead(context: SearchContext, waiting: set[int], likely: Callable[[], dict[int, int]]) -> None:
    """Slots that nothing certain is left for take the likeliest survivors past their rung."""
    tx, n_spare = context.tx, chunk_queue.n_spare_slots(context.tx, context.plan)
    for position, until in likely().items() if n_spare > 0 else ():
        if n_spare and position in waiting:
            (row,) = definitions.at(tx, context.job, [position])
            n_spare -= chunk_queue.enqueue_past_rung(tx, row, context.plan, until=until)
