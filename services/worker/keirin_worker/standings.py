"""The scheduler's view of a race. It is kept from one message to the next, and only what changed is read again."""

from collections.abc import Iterator
from functools import lru_cache

from sqlalchemy import select

from keirin.plugins import Runner
from keirin.statuses import LIVE_DEFINITION, DefinitionStatus
from keirin.store import Store
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, JobRow


class Standings:
    """A mere copy of the tables: any number of schedulers may each have one, and losing it loses nothing."""

    def __init__(self) -> None:
        self.runners: dict[int, Runner] = {}  # by position, and in that order
        self.heats: dict[int, str] = {}
        self.live: set[int] = set()
        self.training: set[int] = set()
        self._ended_with_weights: set[int] = set()
        self._n_events = 0

    def refresh(self, tx: Transaction, job: JobRow) -> None:
        """Call this under the job's lock, before changing any definition: the change may yet be rolled back."""
        row = DefinitionRow
        since = self._n_events if self._n_events <= job.n_events else 0  # else the database is from a backup
        news = select(row.position, row.status, row.best_merits, row.weights.is_not(None), row.spec["heat"].as_string())
        for position, status, merits, has_weights, heat in tx.execute(
            news.where(row.job_id == job.id, row.changed_at >= since).order_by(row.position)
        ).all():
            self.runners[position] = Runner(
                order=position,
                best=tuple(merits),
                completed=status == DefinitionStatus.COMPLETED,
                failed=status == DefinitionStatus.FAILED,
            )
            if heat is not None:
                self.heats[position] = heat
            for group, belongs in (
                (self.live, status in LIVE_DEFINITION),
                (self.training, status == DefinitionStatus.TRAINING),
                (self._ended_with_weights, has_weights and status not in LIVE_DEFINITION),
            ):
                (group.add if belongs else group.discard)(position)
        self._n_events = job.n_events

    def out_of_the_running(self, *, keep: int, stop_at: float | None) -> Iterator[int]:
        """Those whose weights can never be kept, since `keep` better ones have ended and so cannot fail."""
        ranked = sorted((-self.runners[position].best[-1], position) for position in self._ended_with_weights)
        return (position for negated, position in ranked[keep:] if stop_at is None or -negated < stop_at)


@lru_cache(maxsize=256)
def standings_of(store: Store, job_id: str) -> Standings:
    return Standings()
