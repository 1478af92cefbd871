"""Turns `time` into a plan.

From what epochs, scores and predictions have cost so far, it decides anew each time how many definitions to enter,
how long they train, and when racing must stop for the model to be there in time.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean, median

from sqlalchemy import func, select

from keirin.families import load_family
from keirin.portfolios import pacing, searched_family
from keirin.portfolios.effort import Effort
from keirin.portfolios.selection import portfolio
from keirin.spec.records import Search
from keirin.store import candidates, definitions, events, jobs, workers
from keirin.store.database import Transaction
from keirin.store.tables import CandidateRow, DefinitionRow, JobRow
from keirin_worker.scheduler.chunk_order import epoch_seconds
from keirin_worker.scheduler.context import Generation, SearchContext
from keirin_worker.scheduler.refit import Refit

# What a table's permutation importance may cost. That much of a `time` is left for it.
IMPORTANCE_ROWS = 20_000  # each counted once for every fold of every member that predicts it
IMPORTANCE_SHARE_OF_TIME = 0.03

_HANDOVER_SECONDS = 1.6  # from the deadline to the model on disk, its predictions aside
_INTERVALS_SECONDS = 0.3  # to learn how wide a regression's are
_AFTER_REFIT_SECONDS = 0.8  # likewise, from the end of a refit
_AFTER_CODE_SECONDS = 1.2  # likewise for a user's own code, which has nothing to pack
_REFIT_SHARE = 0.3  # of the time, at most
_FILTER_SHARE = 0.15
_USUAL_JOINERS = 5


def n_slots(tx: Transaction) -> int:
    return max(sum(worker.queue == "train" for worker in workers.present(tx)), 1)


def race_limit(context: SearchContext, leader: int | None) -> float:
    """When, on the job's clock, racing must stop."""
    time = context.plan.time
    assert time is not None
    after = min(packing_seconds(context, leader), time / 2) + _refit_seconds(context, leader, _REFIT_SHARE * time)
    return time - context.job.seconds_before - after


def refit_limit(job: JobRow, seconds_after: float = 0.0) -> float | None:
    """When, on the job's clock, the refit must stop."""
    time = job.plan.time if job.plan else None
    return None if time is None else time - job.seconds_before - _AFTER_REFIT_SECONDS - seconds_after


def room_to_refit(tx: Transaction, job: JobRow) -> float:
    """The seconds that all slots have for it together. Some are always left, so that they can be divided by."""
    limit = refit_limit(job)
    return math.inf if limit is None else max(limit - jobs.elapsed(job, tx.now), 1e-3) * n_slots(tx)


def _refit_seconds(context: SearchContext, leader: int | None, most: float) -> float:
    """None is kept for a refit that would take more than `most`: the race gains more from that time."""
    if not context.plan.refit or leader is None:
        return 0.0
    refit, slots = Refit(context.profile, context.parts), n_slots(context.tx)
    (best,) = definitions.at(context.tx, context.job, [leader])
    if (seconds := refit.seconds(best) * math.ceil(refit.n_copies / slots)) > most:
        return 0.0
    if context.plan.ensemble:
        kept = select(DefinitionRow).where(DefinitionRow.job_id == context.job.id, DefinitionRow.weights.is_not(None))
        of_each = [refit.n_copies * refit.seconds(row) / slots for row in context.tx.scalars(kept)]
        seconds = min(seconds + _of_those_that_join(of_each), most)
    return seconds


def packing_seconds(context: SearchContext, leader: int | None) -> float:
    """What it would take to end now: the leader, or an ensemble's members, predict the test part."""
    if context.plan.code:
        return _AFTER_CODE_SECONDS
    row, parts = DefinitionRow, context.parts
    of_job = select(row.predict_seconds).where(row.job_id == context.job.id)
    of_leader = context.tx.scalar(of_job.where(row.position == leader)) or 0.0
    best = context.rows[leader].spec if leader is not None else None
    if best and load_family(best.family).backbones(best.params):
        slowest = context.tx.scalar(of_job.with_only_columns(func.max(row.predict_seconds))) or 0.0
        # Its features are known but for the test rows. After a refit, those are scored or learnt from once more.
        return _HANDOVER_SECONDS + (pacing.LOADING_SECONDS + slowest * parts.test) * (1 + context.plan.refit)
    seconds = of_leader * parts.folds * parts.test
    if context.plan.ensemble:
        rivals = context.tx.scalars(of_job.where(row.weights.is_not(None))).all()
        to_weigh = (0.03 + parts.validation * 2e-6) * len(rivals)
        seconds += to_weigh + _of_those_that_join(rivals) * parts.folds * parts.test
    if context.profile.kind == "table" and parts.test:
        seconds += min(of_leader * IMPORTANCE_ROWS, IMPORTANCE_SHARE_OF_TIME * (context.plan.time or 0))
    return _HANDOVER_SECONDS + seconds + _INTERVALS_SECONDS * context.profile.target.is_regression


def _of_those_that_join(costs: Sequence[float]) -> float:
    """The cost of an ensemble's members beside the leader, from that of all its contenders."""
    return min((len(costs) - 1) / 2, _USUAL_JOINERS) * fmean(costs) if costs else 0.0


def enter_portfolio(context: SearchContext) -> None:
    """Have a worker time one net, and then size the portfolio of images or files to what is left."""
    profile, plan, wanted = context.profile, context.plan, context.plan.families or ()
    effort = Effort.of(context.parts, plan.race.max_epochs, plan.time)
    if not (timed := candidates.of_job(context.tx, context.job)):
        probe = context.fitted(pacing.probe(profile, effort))
        candidates.enqueue(context.tx, context.job, [{"point": None, "spec": probe}], first=0)
        return
    if timed[0].measures:
        effort = pacing.paced(
            effort,
            profile,
            timed[0].spec,
            timed[0].measures["row_seconds"],
            seconds=_left(context) / (2 if plan.search and plan.search.family else 1),  # the user's search gets half
            n_slots=n_slots(context.tx),
            is_bf16=plan.precision == "bf16",
            wanted=wanted,
        )
    warn = partial(events.warn, context.tx, context.job)
    for definition in portfolio(profile, effort, wanted=wanted, ensemble=plan.ensemble, warn=warn):
        context.add(context.fitted(definition))
    context.note(awaits_pace=False)


def has_time_to_filter(context: SearchContext, screened: Sequence[CandidateRow]) -> bool:
    assert context.plan.time is not None
    spent = sum((row.measures or {}).get("seconds", 0.0) for row in screened) / n_slots(context.tx)
    return not screened or spent < _FILTER_SHARE * min(context.plan.time, 2 * _left(context))


def next_generation(context: SearchContext, search: Search) -> Generation | None:
    """As many as can still run a race to its end, or failing that one with fewer epochs."""
    if context.plan.code:  # its schedule is the user's, and must not shrink
        return Generation(search, search.batch)
    ranked = sorted(filter(definitions.is_ranked, context.rows), key=lambda row: -row.best_merits[-1])
    wanted: Generation | None = Generation(search, search.batch)
    if search.family is None:
        wanted = _within_limits(context, search, ranked) or _after_the_best(context, search, ranked)
    if wanted is None or wanted.search.family is None:
        return None
    kin = [row for row in ranked if row.spec.family == wanted.search.family and row.seconds] or ranked
    if not kin:
        return wanted
    of_pass = median(_pass_seconds(row, context.parts.train) for row in kin)
    n_passes, race, count = _left(context) / max(of_pass, 1e-3), context.plan.race, search.batch
    while count > 1 and 2 * count * race.min_epochs + race.max_epochs > n_passes:
        count = -(-count // race.eta)
    pace = {"epochs": int(min(max(n_passes - 2 * count + 2, min(3, race.max_epochs)), race.max_epochs))}
    if n_passes < 3 and "steps_per_epoch" in load_family(wanted.search.family).training_keys:
        pace["steps_per_epoch"] = max(int(n_passes / 3 * context.parts.train / kin[0].spec.training.batch_size), 5)
    return replace(wanted, count=count, over={"training": pace} if pace != {"epochs": race.max_epochs} else {})


def _within_limits(context: SearchContext, search: Search, ranked: Sequence[DefinitionRow]) -> Generation | None:
    """If all of the usual family were over a limit, something smaller may not be."""
    usual = searched_family(context.profile.kind, is_monotone=bool(context.plan.directions))
    family = (context.plan.families or [usual])[0]
    if any(row.spec.family == family for row in ranked):
        return None
    if not context.plan.limits or context.progress.generation > 1 or not (space := load_family(family).space):
        return None
    return Generation(replace(search, family=family, space=space), search.batch)


def _after_the_best(context: SearchContext, search: Search, ranked: Sequence[DefinitionRow]) -> Generation | None:
    """Two generations in three search the leader's family, and the third the best other. The best of it is the base."""
    searchable = [row.spec for row in ranked if load_family(row.spec.family).space]
    if not searchable:
        return None
    others = [definition for definition in searchable if definition.family != searchable[0].family]
    base = others[0] if others and context.progress.generation % 3 == 0 else searchable[0]
    family = load_family(base.family)
    params = {key: value for key, value in base.params.items() if key not in family.derived_params}
    under = {"params": params, "training": {**vars(base.training), "epochs": None, "steps_per_epoch": None}}
    return Generation(replace(search, family=base.family, space=family.space), search.batch, under)


def _pass_seconds(row: DefinitionRow, n_train: int) -> float:
    n_rows = (row.spec.training.steps_per_epoch or 0) * row.spec.training.batch_size or n_train
    return epoch_seconds(row) * n_train / n_rows


def _left(context: SearchContext) -> float:
    return max(jobs.seconds_left(context.job, context.tx.now), 0.0)
