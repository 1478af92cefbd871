"""The pace of population-based training: all train up to the next round of copying, and wait there."""

from keirin.plugins import Continue, Decision, RaceState


class Lockstep:
    def __init__(self, until: int) -> None:
        self._until = until

    def decide(self, race: RaceState) -> list[Decision]:
        return [Continue(runner.order, self._until) for runner in race.runners]
