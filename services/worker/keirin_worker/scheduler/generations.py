"""Proposes a search's definitions, a generation at a time.

Without `time`, all here follows from the seed and from finished results. A generation is proposed from those up to
the last but one, so that two are in the race at once and no worker waits for a generation's last survivor.
Each is written in the transaction that decides it, so a crash cannot leave half of one. Under limits or a filter,
proposals wait as candidates until a worker has measured them, so the thousands that are dropped never become
definitions.
"""

import json
import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from keirin import limits, registry
from keirin.errors import InputError
from keirin.plugins.definition import Definition
from keirin.plugins.sampler import Point, Trial
from keirin.runtime.broker import SCREEN_CANDIDATES
from keirin.spec.records import Search
from keirin.spec.space import SearchSpace
from keirin.store import candidates, definitions, dispatch, events
from keirin.store.tables import CandidateRow, DefinitionRow
from keirin_worker.scheduler import reserves, time_budget
from keirin_worker.scheduler.context import Generation, SearchContext
from keirin_worker.search.affinity import likely_winner
from keirin_worker.search.proposals import Proposal, identity, proposals

Entry = tuple[Definition, Mapping[str, Any] | None, Mapping[str, Any] | None]  # with its point and measures

POPULATION = "population"  # pbt's heat

_MOST_ROUNDS = 6  # of drawing again for one generation, each of up to twice as many as the last
_MOST_PER_ROUND = 512
_PER_FILTER_ROUND = 64
_MOST_SECONDS_TO_DRAW = 120  # for which other jobs wait


def step(context: SearchContext, generations: Mapping[int, int]) -> bool:
    """Screen candidates or add definitions if that is due, and tell whether the field has changed."""
    search, progress = context.plan.search, context.progress
    assert search is not None
    if not _is_due(context, search, generations) or dispatch.is_open(context.tx, context.job, SCREEN_CANDIDATES):
        return False
    if progress.awaits_pace:
        time_budget.enter_portfolio(context)
        return not context.progress.awaits_pace
    if search.count is None and search.family is None and context.profile.kind == "table" and reserves.enter(context):
        return True
    wanted = _next(context, search)
    if wanted is None:
        context.note(is_over=True)
    elif search.filter and progress.generation == 1:
        _filter(context, wanted)
    elif context.plan.measures:
        _screen(context, wanted)
    else:
        drawn = _draw(context, wanted, wanted.count, _trials(context, wanted), ())
        _enter(context, wanted, [(proposal.definition, proposal.point, None) for proposal in drawn], ())
    return context.progress.generation != progress.generation


def _is_due(context: SearchContext, search: Search, generations: Mapping[int, int]) -> bool:
    progress = context.progress
    if progress.awaits_pace or progress.n_rounds:
        return True
    if search.count is None:
        # It goes by what has been measured, so it waits for a first result.
        has_room = len(context.live) < time_budget.n_slots(context.tx)
        return has_room and bool(context.job.epochs_trained or not context.live)
    return not any(0 < generations[position] <= progress.generation - 2 for position in context.live)


def _next(context: SearchContext, search: Search) -> Generation | None:
    room = limits.DEFINITIONS - len(context.rows)
    if search.count == 0:
        return None
    if search.count is None:
        wanted = time_budget.next_generation(context, search)
    else:
        is_stepwise = registry.samplers.create(search.algorithm, search).is_adaptive and not search.filter
        left = search.count - context.progress.n_made
        wanted = Generation(search, min(left, search.batch) if is_stepwise else left)
    return replace(wanted, count=min(wanted.count, room)) if wanted and wanted.count and room else None


def _trials(context: SearchContext, wanted: Generation) -> list[Trial]:
    latest = context.progress.generation - (1 if wanted.search.count is None else 2)
    return [
        Trial(row.point, tuple(row.best_merits) if definitions.is_ranked(row) else ())
        for row in context.rows
        if row.point is not None and row.spec.family == wanted.search.family
        if row.generation <= latest and row.position not in context.live
    ]


def _draw(
    context: SearchContext, wanted: Generation, count: int, trials: Sequence[Trial], screened: Sequence[CandidateRow]
) -> list[Proposal]:
    search, progress = wanted.search, context.progress
    assert search.family is not None and search.space and not isinstance(search.affinity, str)
    family, space = search.family, SearchSpace(search.space, search.family)
    is_likely = likely_winner(search.affinity, family) if search.affinity else lambda _: True

    give_up_at = time.monotonic() + _MOST_SECONDS_TO_DRAW

    def make(point: Point) -> Definition | None:
        context.tx.keep_alive()
        if time.monotonic() > give_up_at:
            raise InputError(
                f"Drawing {count:,} definitions at once takes {search.algorithm} over {_MOST_SECONDS_TO_DRAW} s. "
                "Give the search a smaller batch or count."
            )
        definition = context.definition(family, [wanted.under, space.settings(point), wanted.over])
        return definition if definition and is_likely(definition) else None

    earlier: list[DefinitionRow | CandidateRow] = [*context.rows, *screened]
    drawn = proposals(
        registry.samplers.create(search.algorithm, search),
        space,
        trials,
        context.random(progress.generation, progress.n_rounds),
        make=make,
        taken={identity(row.spec) for row in earlier},
        tried={json.dumps(row.point, sort_keys=True) for row in earlier if row.spec.family == family},
    )
    return list(islice(drawn, count))


def _screen(context: SearchContext, wanted: Generation) -> None:
    """Draw until enough have kept the limits. Those that broke one, the worst first, tell the sampler where to go."""
    screened, n_rounds = _screened(context), context.progress.n_rounds
    passed = [row for row in screened if not row.refusal and not row.is_used]
    if len(passed) < wanted.count and n_rounds < _MOST_ROUNDS:
        over = [row for row in screened if row.refusal and row.spec.family == wanted.search.family]
        refused = [Trial(row.point or {}, ()) for row in sorted(over, key=lambda row: -_excess(context, row))]
        count = max(min((wanted.count - len(passed)) << n_rounds, _MOST_PER_ROUND), wanted.count - len(passed))
        if _enqueue(context, _draw(context, wanted, count, [*refused, *_trials(context, wanted)], screened), screened):
            return
    _enter_screened(context, wanted, passed, screened)


def _excess(context: SearchContext, row: CandidateRow) -> float:
    shares = (
        value / context.plan.limits[name] for name, value in (row.measures or {}).items() if name in context.plan.limits
    )
    return max(shares, default=math.inf)


def _filter(context: SearchContext, wanted: Generation) -> None:
    """The first phase of two-phase selection (Xing et al., TRAILS): the sampler climbs the score, and the best race."""
    screened, asked = _screened(context), wanted.search.candidates
    left = asked - len(screened) if asked else _PER_FILTER_ROUND * time_budget.has_time_to_filter(context, screened)
    if left > 0 and len(screened) < limits.CANDIDATES:
        trials = [Trial(row.point or {}, () if row.refusal else (_score(row),)) for row in screened]
        wide = replace(wanted, search=replace(wanted.search, batch=_PER_FILTER_ROUND // 2))
        if _enqueue(context, _draw(context, wide, min(left, _PER_FILTER_ROUND), trials, screened), screened):
            return
    passed = [row for row in screened if not row.refusal]
    _enter_screened(context, wanted, sorted(passed, key=_score, reverse=True), screened)


def _score(row: CandidateRow) -> float:
    return float((row.measures or {})["filter"])


def _screened(context: SearchContext) -> list[CandidateRow]:
    rows = [row for row in candidates.of_job(context.tx, context.job) if row.point is not None]
    context.note(n_screened=len(rows), n_refused=sum(row.refusal is not None for row in rows))
    return rows


def _enqueue(context: SearchContext, drawn: Sequence[Proposal], screened: Sequence[CandidateRow]) -> bool:
    entries = [{"point": proposal.point, "spec": proposal.definition} for proposal in drawn]
    candidates.enqueue(context.tx, context.job, entries, first=len(screened) + 1)
    context.note(n_rounds=context.progress.n_rounds + 1)
    return bool(drawn)


def _enter_screened(
    context: SearchContext, wanted: Generation, passed: Sequence[CandidateRow], screened: Sequence[CandidateRow]
) -> None:
    for row in passed[: wanted.count]:
        row.is_used = True
    _enter(context, wanted, [(row.spec, row.point, row.measures) for row in passed[: wanted.count]], screened)


def _enter(
    context: SearchContext, wanted: Generation, entries: Sequence[Entry], screened: Sequence[CandidateRow]
) -> None:
    progress, search = context.progress, wanted.search
    heat = POPULATION if search.algorithm == "pbt" else f"generation {progress.generation}"
    for definition, point, measures in entries:
        context.add(replace(definition, heat=heat), generation=progress.generation, point=point, measures=measures)
    n_made = progress.n_made + len(entries)
    is_spent = not entries or (len(entries) < wanted.count and not screened)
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
