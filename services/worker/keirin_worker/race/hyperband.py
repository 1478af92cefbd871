"""Hyperband (Li et al., 2018): several brackets of halving, each starting at a later rung with fewer runners.

The first bracket bets that early scores tell, and the last that they do not.
"""

from dataclasses import replace
from itertools import accumulate

from keirin.plugins import Decision, RaceState
from keirin.spec.records import Race
from keirin_worker.race.halving import Halving
from keirin_worker.race.heats import InHeats


class Hyperband:
    def __init__(self, settings: Race) -> None:
        self._settings = settings

    def decide(self, race: RaceState) -> list[Decision]:
        eta, rungs = self._settings.eta, [self._settings.min_epochs]
        while rungs[-1] < race.max_epochs:
            rungs.append(rungs[-1] * eta)
        # With these shares, every bracket spends about the same number of epochs.
        shares = list(accumulate(eta**left / (left + 1) for left in reversed(range(len(rungs)))))
        policies = {f"from epoch {rung}": Halving(replace(self._settings, min_epochs=rung)) for rung in rungs}
        names, n_runners = list(policies), len(race.runners)
        brackets = {
            order: names[sum(share / shares[-1] <= (order + 0.5) / n_runners for share in shares)]
            for order in range(n_runners)
        }
        return InHeats(Halving(self._settings), brackets, own=policies, noun="the bracket").decide(race)
