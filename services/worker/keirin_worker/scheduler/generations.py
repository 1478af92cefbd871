"""Proposes a search's definitions, a generation at a time.

Without `time`, all here follows from the seed and from finished results. A generation is proposed from those up to
the last but one, so that two are in the race at once and no worker waits for a generation's last survivor.
"""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

from keirin import limits, registry
from keirin.errors import InputError
from keirin.plugins.sampler import Point, Trial
from keirin.runtime.broker import SCREEN_CANDIDATES
from keirin.spec.records import Definition, Search
from keirin.spec.space import SearchSpace
from keirin.store import candidates, definitions, dispatch, events
from keirin.store.tables import CandidateRow, DefinitionRow
from keirin_worker.scheduler import time_budget
from keirin_worker.scheduler.context import SearchContext
from keirin_worker.search.affinity import likely_winner
from keirin_worker.search.orders import Order
from keirin_worker.search.proposals import Proposal, identity, proposals

Entry = tuple[Mapping[str, Any], Mapping[str, Any] | None, Mapping[str, Any] | None]  # a spec, point and measures

POPULATION = "population"  # pbt's heat

_MOST_ROUNDS = 6  # of drawing again for one generation, each of up to twice as many as the last
_MOST_PER_ROUND = 512
_PER_FILTER_ROUND = 64


def step(context: SearchContext, generations: Mapping[int, int]) -> None:
    """Screen candidates or add definitions, if either is due. `generations` is by position."""
    search, progress = context.spec.search, context.progress
    assert search is not None
    if not _is_due(context, search, generations) or dispatch.is_open(context.tx, context.job, SCREEN_CANDIDATES):
        return
    if progress.awaits_pace:
        time_budget.enter_portfolio(context)
        return
    order = _order(context, search)
    if order is None:
        context.note(is_over=True)
    elif search.filter and progress.generation == 1:
        _filter(context, order)
    elif context.spec.measures:
        _screen(context, order)
    else:
        drawn = _draw(context, order, order.count, _trials(context, order), ())
        _enter(context, order, [(asdict(proposal.definition), proposal.point, None) for proposal in drawn], ())


def _is_due(context: SearchContext, search: Search, generations: Mapping[int, int]) -> bool:
    progress = context.progress
    if progress.awaits_pace or progress.n_rounds:
        return True
    if search.count is None:
        # It goes by what has been measured, so it waits for a first result.
        return len(context.live) < time_budget.n_slots(context) and bool(context.job.epochs_trained or not context.live)
    return not any(0 < generations[position] <= progress.generation - 2 for position in context.live)


def _order(context: SearchContext, search: Search) -> Order | None:
    room = limits.DEFINITIONS - len(context.rows)
    if search.count == 0:
        return None
    if search.count is None:
        order = time_budget.next_order(context, search)
    else:
        is_stepwise = registry.samplers.create(search.algorithm, search).is_adaptive and not search.filter
        left = search.count - context.progress.n_made
        order = Order(search, min(left, search.batch) if is_stepwise else left)
    return replace(order, count=min(order.count, room)) if order and order.count and room else None


def _trials(context: SearchContext, order: Order) -> list[Trial]:
    latest = context.progress.generation - (1 if order.search.count is None else 2)
    return [
        Trial(row.point, tuple(row.best_merits) if definitions.is_ranked(row) else ())
        for row in context.rows
        if row.point is not None and row.spec["family"] == order.search.family
        if row.generation <= latest and row.position not in context.live
    ]


def _draw(
    context: SearchContext, order: Order, count: int, trials: Sequence[Trial], screened: Sequence[CandidateRow]
) -> list[Proposal]:
    search, progress = order.search, context.progress
    assert search.family and search.space and not isinstance(search.affinity, str)
    family, space = search.family, SearchSpace(search.space, search.family)
    is_likely = likely_winner(search.affinity, family) if search.affinity else lambda _: True

    def make(point: Point) -> Definition | None:
        definition = context.definition(family, [order.under, space.settings(point), order.over])
        return definition if definition and is_likely(definition) else None

    earlier: list[DefinitionRow | CandidateRow] = [*context.rows, *screened]
    drawn = proposals(
        registry.samplers.create(search.algorithm, search),
        space,
        trials,
        context.random(progress.generation, progress.n_rounds),
        make=make,
        taken={identity(row.spec) for row in earlier},
        tried={json.dumps(row.point, sort_keys=True) for row in earlier if row.spec["family"] == family},
    )
    return list(islice(drawn, count))


def _screen(context: SearchContext, order: Order) -> None:
    """Draw until enough have kept the limits. Those that broke one, the worst first, tell the sampler where to go."""
    screened, n_rounds = _screened(context), context.progress.n_rounds
    passed = [row for row in screened if not row.refusal and not row.is_used]
    if len(passed) < order.count and n_rounds < _MOST_ROUNDS:
        over = [row for row in screened if row.refusal and row.spec["family"] == order.search.family]
        refused = [Trial(row.point or {}, ()) for row in sorted(over, key=lambda row: -_excess(context, row))]
        count = max(min((order.count - len(passed)) << n_rounds, _MOST_PER_ROUND), order.count - len(passed))
        if _enqueue(context, _draw(context, order, count, [*refused, *_trials(context, order)], screened), screened):
            return
    _enter_screened(context, order, passed, screened)


def _excess(context: SearchContext, row: CandidateRow) -> float:
    shares = (
        value / context.spec.limits[name] for name, value in (row.measures or {}).items() if name in context.spec.limits
    )
    return max(shares, default=math.inf)


def _filter(context: SearchContext, order: Order) -> None:
    """The first phase of two-phase selection (Xing et al., TRAILS): the sampler climbs the score, and the best race."""
    screened, wanted = _screened(context), order.search.candidates
    left = (
        _PER_FILTER_ROUND * time_budget.has_time_to_filter(context, screened)
        if wanted is None
        else wanted - len(screened)
    )
    if left > 0 and len(screened) < limits.CANDIDATES:
        trials = [Trial(row.point or {}, () if row.refusal else (_score(row),)) for row in screened]
        wide = replace(order, search=replace(order.search, batch=_PER_FILTER_ROUND // 2))
        if _enqueue(context, _draw(context, wide, min(left, _PER_FILTER_ROUND), trials, screened), screened):
            return
    _enter_screened(
        context, order, sorted((row for row in screened if not row.refusal), key=_score, reverse=True), screened
    )


def _score(row: CandidateRow) -> float:
    return float((row.measures or {})["filter"])


def _screened(context: SearchContext) -> list[CandidateRow]:
    rows = [row for row in candidates.of_job(context.tx, context.job) if row.point is not None]
    context.note(n_screened=len(rows), n_refused=sum(row.refusal is not None for row in rows))
    return rows


def _enqueue(context: SearchContext, drawn: Sequence[Proposal], screened: Sequence[CandidateRow]) -> bool:
    entries = [{"point": proposal.point, "spec": asdict(proposal.definition)} for proposal in drawn]
    candidates.enqueue(context.tx, context.job, entries, first=len(screened) + 1)
    context.note(n_rounds=context.progress.n_rounds + 1)
    return bool(drawn)


def _enter_screened(
    context: SearchContext, order: Order, passed: Sequence[CandidateRow], screened: Sequence[CandidateRow]
) -> None:
    for row in passed[: order.count]:
        row.is_used = True
    _enter(context, order, [(row.spec, row.point, row.measures) for row in passed[: order.count]], screened)


def _enter(context: SearchContext, order: Order, entries: Sequence[Entry], screened: Sequence[CandidateRow]) -> None:
    progress, search = context.progress, order.search
    heat = POPULATION if search.algorithm == "pbt" else f"generation {progress.generation}"
    for spec, point, measures in entries:
        definition = replace(Definition.from_json(spec), heat=heat)
        context.add(definition, generation=progress.generation, point=point, measures=measures)
    n_made = progress.n_made + len(entries)
    is_spent = not entries or (len(entries) < order.count and not screened)
    if is_spent:
        _say_why(context, n_made, screened)
    is_over = is_spent or n_made >= (search.count or limits.DEFINITIONS) or bool(search.count and heat == POPULATION)
    context.note(
        generation=progress.generation + 1,
        n_made=n_made,
        n_rounds=0,
        is_over=is_over or bool(search.filter and search.count),
    )


def _say_why(context: SearchContext, n_made: int, screened: Sequence[CandidateRow]) -> None:
    if refusals := Counter(row.refusal.partition(":")[0] for row in screened if row.refusal):
        cause, n_refused = refusals.most_common(1)[0]
        name = cause.removeprefix("it is over limits.")
        found = [row.measures[name] for row in screened if row.measures and name in row.measures]
        least = f" The least was {min(found):,.6g}." if found else ""
        why = f"{n_refused:,} of {len(screened):,} proposals were refused, since {cause}.{least}"
    else:
        why = "Its space has no other point that may race."
    if not context.rows:
        raise InputError(f"The search found no definition. {why}")
    events.warn(context.tx, context.job, f"The search stops after {n_made:,} definitions. {why}")
