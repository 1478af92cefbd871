"""No pruning: every definition trains to the end."""

from keirin.plugins import Continue, Decision, RaceState
from keirin.spec.records import Race


class NoPruning:
    def __init__(self, settings: Race) -> None:
        pass

    def decide(self, race: RaceState) -> list[Decision]:
        return [Continue(runner.order, race.max_epochs) for runner in race.runners]
