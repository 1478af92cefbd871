"""The rules that hold under every policy: `max_epochs`, `stop_at`, the deadline, and who wins."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from keirin.plugins import Policy, Prune, RaceState, Runner


@dataclass(frozen=True, kw_only=True)
class Ruling:
    train: dict[int, int] = field(default_factory=dict)  # order to the epoch that it may train up to
    pruned: dict[int, str] = field(default_factory=dict)  # order to the reason
    is_over: bool = False
    decision_epochs: Mapping[int, int] = field(default_factory=dict)  # as `train`, had nobody reached `stop_at`
    is_cut_short: bool = False  # the deadline ended it
    winner: int | None = None  # None in a race that is over: every runner failed
    stop_at_reached: bool = False


class _Arrival(NamedTuple):
    generation: int
    epoch: int
    order: int


def rule(
    race: RaceState,
    policy: Policy,
    *,
    stop_at: float | None = None,
    time_is_up: bool = False,
    generations: Mapping[int, int] | None = None,
) -> Ruling:
    """What is certain, given the results so far. `stop_at` is a merit; a runner that reaches it is completed.

    `generations` maps an order to its generation. An earlier one counts as earlier to reach `stop_at`, since whether
    a later one has been proposed by then is a matter of timing.
    """
    live = {r.order: r for r in race.runners if not (r.completed or r.failed or r.pruned)}
    generations = generations or {}
    decisions = {d.order: d for d in policy.decide(race) if d.order in live}
    pruned = {order: d.reason for order, d in decisions.items() if isinstance(d, Prune)}
    first = _first_to_reach(race.runners, stop_at, generations)

    def last_useful_epoch(order: int) -> int:
        """Once somebody has reached `stop_at`, rivals train only as far as they could still be earlier."""
        if first is None or generations.get(order, 0) < first.generation:
            return race.max_epochs
        return first.epoch - (order > first.order) if generations.get(order, 0) == first.generation else 0

    contenders = [order for order, r in live.items() if order not in pruned and r.epoch < last_useful_epoch(order)]
    winner = first.order if first else best_so_far(race.runners)
    # A deadline that falls before the first result waits for one, since there is nothing to pack.
    if not contenders or (time_is_up and winner is not None):
        return Ruling(
            pruned=pruned, is_over=True, is_cut_short=bool(contenders), winner=winner, stop_at_reached=first is not None
        )
    untils = {}
    for order in contenders:
        decision = decisions.get(order)
        if decision and not isinstance(decision, Prune) and decision.until > live[order].epoch:
            untils[order] = decision.until
    train = {order: min(until, last_useful_epoch(order)) for order, until in untils.items()}
    return Ruling(train=train, decision_epochs=untils, pruned=pruned, stop_at_reached=first is not None)


def best_so_far(runners: Iterable[Runner]) -> int | None:
    """Pruned runners count too, so that a race whose last survivor diverges still has a winner."""
    standing = [(-r.best[-1], r.costs, r.order) for r in runners if r.best and not r.failed]
    return min(standing)[-1] if standing else None


def _first_to_reach(
    runners: Iterable[Runner], stop_at: float | None, generations: Mapping[int, int]
) -> _Arrival | None:
    """The earliest of those known to have reached `stop_at`."""
    if stop_at is None:
        return None
    reached = (r for r in runners if r.best and r.best[-1] >= stop_at and not r.failed)
    arrivals = (_Arrival(generations.get(r.order, 0), bisect_left(r.best, stop_at) + 1, r.order) for r in reached)
    return min(arrivals, default=None)
