"""Rounds of epochs: after each, whatever trails the leader by more than the margin is pruned.

A runner is pruned as soon as any result of its round beats it by more than the margin. It goes on once the
round is complete, or at once if even a perfect score could not prune it.
"""

import math
from operator import le

from keirin.plugins import Continue, Decision, Prune, RaceState, Runner
from keirin.spec.records import Race

_ROUNDING = 1e-12  # 0.9 - 0.7 exceeds 0.2 in floating point, and must not here


class Margin:
    def __init__(self, settings: Race) -> None:
        self._round_epochs = settings.round_epochs
        self._margin = settings.margin or 0.0
        self._share = settings.relative_margin

    def decide(self, race: RaceState) -> list[Decision]:
        latest: dict[int, Decision] = {}
        entrants = list(race.runners)
        may_enter = False  # whether a runner of an earlier round may yet reach this one
        for epoch in range(self._round_epochs, race.max_epochs, self._round_epochs):
            latest |= {runner.order: Continue(runner.order, epoch) for runner in entrants}
            merits = [(runner.merit_at(epoch), runner) for runner in entrants]
            known = [(merit, runner) for merit, runner in merits if merit is not None]
            may_enter = may_enter or any(merit is None and not runner.failed for merit, runner in merits)
            if not known or all(runner.completed or runner.failed for runner in entrants):
                return list(latest.values())

            bars = self._bars(known)
            highest_bar = self._bar(race.perfect) if may_enter else -math.inf
            reason = f"trailed the leader by more than {self._in_words()} at epoch {epoch}"
            latest |= {
                runner.order: Prune(runner.order, reason) for merit, runner in known if merit < bars[runner.order]
            }
            entrants = [runner for merit, runner in known if merit >= max(highest_bar, bars[runner.order])]
        latest |= {runner.order: Continue(runner.order, race.max_epochs) for runner in entrants}
        return list(latest.values())

    def _bars(self, known: list[tuple[float, Runner]]) -> dict[int, float]:
        """With further objectives, a runner's leader is the best of those that cost no more."""
        by_costs = {
            costs: self._bar(max(merit for merit, other in known if all(map(le, other.costs, costs))))
            for costs in {runner.costs for _, runner in known}
        }
        return {runner.order: by_costs[runner.costs] for _, runner in known}

    def _bar(self, leader: float) -> float:
        """The lowest merit that survives beside this leader. A better leader never lowers it."""
        if math.isinf(leader):
            return leader
        if self._share is None:
            bar = leader - self._margin
        else:
            bar = leader * (max(1 - self._share, 0) if leader > 0 else 1 + self._share)
        return bar - _ROUNDING * abs(bar)

    def _in_words(self) -> str:
        return f"{self._margin:g}" if self._share is None else f"{self._share * 100:g}%"
