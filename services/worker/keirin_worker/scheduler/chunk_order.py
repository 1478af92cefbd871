"""The order and the length of a job's chunks. They change no result, but for what a deadline leaves untrained."""

from collections.abc import Collection, Sequence

from keirin.planning.plan import Plan
from keirin.plugins import Runner
from keirin.store.tables import DefinitionRow

_CHUNK_SECONDS = 1.0  # long beside a chunk's overhead, and short beside anybody's patience
_LEADERS_SECONDS, _RIVALS_SECONDS = 1.5, 0.5  # under a deadline


class ChunkOrder:
    def __init__(self, plan: Plan, live: Sequence[Runner] = (), *, first: Collection[int] = ()) -> None:
        """The definitions at the positions `first` go before all others."""
        self.plan, self._live, self._first = plan, live, first

    def priority(self, row: DefinitionRow, until: int) -> float:
        """The lowest goes first, and so untried definitions do.

        Then come those on which a decision waits, since its survivors have far to go, and the rest can train beside
        them. Within each kind it is whatever has the most left to train, so that no worker is left waiting for it.

        If the race may end early, it is whatever has had the least time, so that cheap ones never wait on dear ones.
        Under a deadline that time counts once for each place in the standings, so that leaders are trained out before.
        """
        if row.position in self._first:
            return -1.0
        if self.plan.time is not None:
            return row.seconds * self._place(row)
        if self.plan.race.stop_at is not None or not row.seconds:
            return row.seconds
        return (until >= row.spec.last_epoch) + 1 / (1 + epoch_seconds(row) * (until - row.epoch))

    def chunk_epochs(self, row: DefinitionRow) -> int:
        """One epoch at first, which times it. Under a deadline, the leader's chunks are longer than its rivals'.

        A chunk waits behind those that are in the broker already, so priority alone would not give the leader enough.
        """
        if self.plan.race.epochs_per_chunk or not row.seconds:
            return self.plan.race.epochs_per_chunk or 1
        seconds = _CHUNK_SECONDS
        if self.plan.time is not None:
            seconds = _LEADERS_SECONDS if self._place(row) == 1 else _RIVALS_SECONDS
        return max(round(seconds / epoch_seconds(row)), 1)

    def _place(self, row: DefinitionRow) -> int:
        merit = row.best_merits[-1:]
        return 1 + sum(list(runner.best[-1:]) > merit for runner in self._live) if merit else 1


def epoch_seconds(row: DefinitionRow) -> float:
    return row.seconds / max(row.epoch - row.forked_at, 1)
