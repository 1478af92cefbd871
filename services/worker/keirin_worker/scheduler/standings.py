"""The scheduler's view of a race. It is kept from one message to the next, and only what changed is read again.

The policy still sees the whole race every time, so any scheduler can take over with no memory.
"""

from collections.abc import Iterator
from functools import lru_cache

from sqlalchemy import JSON, bindparam, select, type_coerce

from keirin.metrics.pareto import front_numbers
from keirin.plugins import Runner
from keirin.statuses import LIVE_DEFINITION, DefinitionStatus
from keirin.store import Store
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, JobRow
from keirin_worker.scheduler.contenders import contenders

_NEWS = (
    select(DefinitionRow.position, DefinitionRow.status, DefinitionRow.best_merits, DefinitionRow.weights.is_not(None))
    .add_columns(
        type_coerce(DefinitionRow.spec, JSON)["heat"].as_string(), DefinitionRow.generation, DefinitionRow.measures
    )
    .where(DefinitionRow.job_id == bindparam("job"), DefinitionRow.changed_at >= bindparam("since"))
    .order_by(DefinitionRow.position)
)


class Standings:
    """A mere copy of the tables: any number of schedulers may each have one, and losing it loses nothing."""

    def __init__(self) -> None:
        self.runners: dict[int, Runner] = {}  # by position, and in that order
        self.heats: dict[int, str] = {}
        self.generations: dict[int, int] = {}
        self.live: set[int] = set()
        self.training: set[int] = set()
        self._ended_with_weights: set[int] = set()
        self._n_events = 0

    def refresh(self, tx: Transaction, job: JobRow) -> None:
        """Call this under the job's lock, before changing any definition: the change may yet be rolled back."""
        if self._n_events > job.n_events:  # the database is from a backup, and may lack some definitions
            vars(self).update(vars(Standings()))
        objectives = job.plan.objectives if job.plan else ()
        news = tx.execute(_NEWS, {"job": job.id, "since": self._n_events})
        for position, status, merits, has_weights, heat, generation, measures in news:
            self.runners[position] = Runner(
                order=position,
                best=tuple(merits),
                completed=status == DefinitionStatus.COMPLETED,
                failed=status == DefinitionStatus.FAILED,
                pruned=status == DefinitionStatus.PRUNED,
                costs=tuple((measures or {})[name] for name in objectives) if merits else (),
            )
            self.generations[position] = generation
            if heat is not None:
                self.heats[position] = heat
            for group, belongs in (
                (self.live, status in LIVE_DEFINITION),
                (self.training, status == DefinitionStatus.TRAINING),
                (self._ended_with_weights, has_weights and status not in LIVE_DEFINITION),
            ):
                (group.add if belongs else group.discard)(position)
        self._n_events = job.n_events

    def out_of_the_running(self, *, keep: int, ensemble: bool, stop_at: float | None) -> Iterator[int]:
        """Those whose weights can never be kept, since better ones have ended and so cannot fail."""
        ranked = sorted((-self.runners[position].best[-1], position) for position in self._ended_with_weights)
        fronts = [1] * len(ranked)
        if any(self.runners[position].costs for _, position in ranked):
            fronts = front_numbers([(negated, *self.runners[position].costs) for negated, position in ranked])
        needed = contenders([position for _, position in ranked], self.heats, self.generations) if ensemble else ()
        for (negated, position), front in zip(ranked[keep:], fronts[keep:], strict=True):
            if front and position not in needed and (stop_at is None or -negated < stop_at):
                yield position


@lru_cache(maxsize=256)
def standings_of(store: Store, job_id: str) -> Standings:
    return Standings()
