"""Asynchronous successive halving (Li et al., 2020): a runner goes on once it is in the best one in `eta` so far.

Nobody waits for a rung to fill. So who goes on depends on the order in which results arrive.
"""

from keirin.plugins import Continue, Decision, Prune, RaceState
from keirin.spec.records import Race
from keirin_worker.race.ranking import best_places


class Asha:
    depends_on_order = True

    def __init__(self, settings: Race) -> None:
        self._eta, self._first_rung = settings.eta, settings.min_epochs

    def decide(self, race: RaceState) -> list[Decision]:
        live = {r.order for r in race.runners if not (r.completed or r.failed or r.pruned)}
        decisions: list[Decision] = []
        entrants, rung = list(race.runners), self._first_rung
        while rung < race.max_epochs:
            decisions += (coming := [Continue(r.order, rung) for r in entrants if r.order in live and r.epoch < rung])
            is_full = not coming and not any(isinstance(decision, Continue) for decision in decisions)
            n_known = sum(runner.merit_at(rung) is not None for runner in entrants)
            placed, others = best_places(entrants, rung, -(-n_known // self._eta) if is_full else n_known // self._eta)
            entrants = placed + [runner for runner in others if runner.epoch > rung]
            if is_full:
                reason = f"not among the best {len(placed)} at epoch {rung}"
                decisions += [Prune(runner.order, reason) for runner in others if runner.epoch <= rung]
            rung *= self._eta
        return decisions + [Continue(runner.order, race.max_epochs) for runner in entrants]
