"""Successive halving (Jamieson and Talwalkar, 2016): at each rung, the best one in `eta` goes on.

The outcome is that of waiting for every result at each rung, but nobody waits without need. A runner is
promoted once it would keep its place even if every result still to come beat it, and pruned once the places
are taken by results already in.
"""

from keirin.plugins import Continue, Decision, Prune, RaceState
from keirin.spec.records import Race
from keirin_worker.race.ranking import best_places


class Halving:
    def __init__(self, settings: Race) -> None:
        self._eta = settings.eta
        self._first_rung = settings.min_epochs

    def decide(self, race: RaceState) -> list[Decision]:
        # Costs come with a first result, which must not give a lone runner rungs that it did not have before.
        if len(race.runners) > 1 and any(runner.costs for runner in race.runners):
            return self._by_fronts(race)
        decisions: list[Decision] = []
        entrants = list(race.runners)
        n_places = len(entrants)
        n_may_enter = 0  # promotions to this rung that are still open at the one below
        rung = self._first_rung
        while rung < race.max_epochs and n_places > 1:
            decisions += [Continue(runner.order, rung) for runner in entrants]
            n_places = -(-n_places // self._eta)
            merits = [(runner.merit_at(rung), runner) for runner in entrants]
            ranked = sorted((-merit, runner.order) for merit, runner in merits if merit is not None)
            n_to_come = n_may_enter + sum(merit is None and not runner.failed for merit, runner in merits)

            reason = (
                f"not among the best {n_places} at epoch {rung}" if n_places > 1 else f"not the best at epoch {rung}"
            )
            decisions += [Prune(order, reason) for _, order in ranked[n_places:]]
            entrants = [race.runners[order] for _, order in ranked[: max(n_places - n_to_come, 0)]]
            n_may_enter = min(n_places, len(ranked) + n_to_come) - len(entrants)
            rung *= self._eta
        return decisions + [Continue(runner.order, race.max_epochs) for runner in entrants]

    def _by_fronts(self, race: RaceState) -> list[Decision]:
        """One late result can move any runner to another front, so here every rung waits for all."""
        decisions: list[Decision] = []
        entrants, n_places, rung = list(race.runners), len(race.runners), self._first_rung
        while rung < race.max_epochs:
            decisions += [Continue(runner.order, rung) for runner in entrants]
            if any(runner.merit_at(rung) is None and not runner.failed for runner in entrants):
                return decisions
            n_places = -(-n_places // self._eta)
            entrants, losers = best_places(entrants, rung, n_places)
            reason = f"another is better and no costlier, and it is not among the best {len(entrants)} at epoch {rung}"
            decisions += [Prune(runner.order, reason) for runner in losers]
            rung *= self._eta
        return decisions + [Continue(runner.order, race.max_epochs) for runner in entrants]
