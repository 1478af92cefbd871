"""The rules that hold under every policy: `max_epochs`, `stop_at`, the deadline, and who wins."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field

from keirin.plugins import Policy, Prune, RaceState, Runner


@dataclass(frozen=True, kw_only=True)
class Ruling:
    train: dict[int, int] = field(default_factory=dict)  # order to the epoch that it may train up to
    pruned: dict[int, str] = field(default_factory=dict)  # order to the reason
    is_over: bool = False
    is_cut_short: bool = False  # the deadline ended it
    winner: int | None = None  # None in a race that is over: every runner failed
    stop_at_reached: bool = False


def rule(race: RaceState, policy: Policy, *, stop_at: float | None = None, time_is_up: bool = False) -> Ruling:
    """What is certain, given the results so far. `stop_at` is a merit; a runner that reaches it is completed."""
    live = {runner.order: runner for runner in race.runners if not (runner.completed or runner.failed)}
    decisions = {d.order: d for d in policy.decide(race) if d.order in live}
    pruned = {order: d.reason for order, d in decisions.items() if isinstance(d, Prune)}
    first = _first_to_reach(race.runners, stop_at)

    def last_useful_epoch(order: int) -> int:
        """Once somebody has reached `stop_at`, rivals train only as far as they could still be earlier."""
        return race.max_epochs if first is None else first[0] - (order > first[1])

    contenders = [order for order, r in live.items() if order not in pruned and r.epoch < last_useful_epoch(order)]
    winner = first[1] if first else best_so_far(race.runners)
    # A deadline that falls before the first result waits for one, since there is nothing to pack.
    if not contenders or (time_is_up and winner is not None):
        return Ruling(
            pruned=pruned,
            is_over=True,
            is_cut_short=bool(contenders),
            winner=winner,
            stop_at_reached=first is not None,
        )
    train = {}
    for order in contenders:
        decision = decisions.get(order)
        if decision and not isinstance(decision, Prune) and decision.until > live[order].epoch:
            train[order] = min(decision.until, last_useful_epoch(order))
    return Ruling(train=train, pruned=pruned)


def best_so_far(runners: Iterable[Runner]) -> int | None:
    """Pruned runners count too, so that a race whose last survivor diverges still has a winner."""
    standing = [(-runner.best[-1], runner.order) for runner in runners if runner.best and not runner.failed]
    return min(standing)[1] if standing else None


def _first_to_reach(runners: Iterable[Runner], stop_at: float | None) -> tuple[int, int] | None:
    """The epoch and order of the earliest runner known to have reached `stop_at`."""
    if stop_at is None:
        return None
    reached = (r for r in runners if r.best and r.best[-1] >= stop_at and not r.failed)
    return min(((bisect_left(runner.best, stop_at) + 1, runner.order) for runner in reached), default=None)
