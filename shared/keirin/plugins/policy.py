"""A policy is the pure rule that turns learning curves into decisions.

Every value that a policy sees is a merit: the metric, negated if lower is better, so that higher always wins.
"""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, kw_only=True)
class Runner:
    """One definition, as far as its results have come in."""

    order: int  # its place in the job's list; the lower wins a tie
    best: tuple[float, ...] = ()  # best[i] is its best merit up to epoch i + 1
    completed: bool = False  # it trains no further, and competes with the merit that it has
    failed: bool = False  # it trains no further, and competes only at the epochs that it finished
    pruned: bool = False  # it trains no further, whatever is decided
    costs: tuple[float, ...] = ()  # for each of the job's `objectives`, from its first merit on. Lower is better

    @property
    def epoch(self) -> int:
        return len(self.best)

    def merit_at(self, epoch: int) -> float | None:
        """Its merit at a decision epoch; None if that is still to come or, having failed, never will."""
        if epoch <= self.epoch:
            return self.best[epoch - 1]
        return self.best[-1] if self.completed else None


@dataclass(frozen=True, kw_only=True)
class RaceState:
    runners: tuple[Runner, ...]  # by order; pruned ones too, since a policy keeps no memory
    max_epochs: int
    perfect: float  # no merit can be higher


@dataclass(frozen=True)
class Continue:
    """The runner may train up to and including epoch `until`."""

    order: int
    until: int


@dataclass(frozen=True)
class Prune:
    order: int
    reason: str


Decision = Continue | Prune


class Policy(Protocol):
    """Made anew for each decision, by calling the entry point with the job's `race` settings.

    One that cannot keep the rule of `decide` sets `depends_on_order = True`, and its jobs are not reproducible.
    Keirin applies `max_epochs`, `stop_at` and `time` itself, and picks the winner. A policy that raises, or that
    leaves every live runner waiting, fails the job.
    """

    def decide(self, race: RaceState) -> list[Decision]:
        """Return only the decisions that no result still to come can overturn.

        A runner's last decision in the list counts. One that has none, or has reached its `until`, waits.
        Decisions about completed, failed and pruned runners are ignored.
        """
