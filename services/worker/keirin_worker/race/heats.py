"""Heats: groups of definitions that are pruned against each other alone, while all compete for the win.

Trees are near their best after an epoch or two and nets are not, so in one heat no net would get to show its worth.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from keirin.plugins import Decision, Policy, Prune, RaceState, Runner


class InHeats:
    """Asks the policy about each heat, as if that were the whole race. `heats` maps an order to its heat."""

    def __init__(
        self, policy: Policy, heats: Mapping[int, str], *, own: Mapping[str, Policy] | None = None, noun: str = "heat"
    ) -> None:
        """`own` has the policies of heats that follow another."""
        self._policy, self._heats, self._own, self._noun = policy, heats, own or {}, noun

    def decide(self, race: RaceState) -> list[Decision]:
        if not self._heats:
            return self._policy.decide(race)
        groups: dict[str | None, list[Runner]] = defaultdict(list)
        for runner in race.runners:
            groups[self._heats.get(runner.order)].append(runner)
        decisions: list[Decision] = []
        for heat, runners in groups.items():
            renumbered = tuple(replace(runner, order=order) for order, runner in enumerate(runners))
            for decision in self._own.get(heat or "", self._policy).decide(replace(race, runners=renumbered)):
                if isinstance(decision, Prune) and heat is not None:
                    place = heat if heat.startswith("generation ") else f"{self._noun} {heat}"
                    decision = replace(decision, reason=f"{decision.reason}, in {place}")
                decisions.append(replace(decision, order=runners[decision.order].order))
        return decisions
