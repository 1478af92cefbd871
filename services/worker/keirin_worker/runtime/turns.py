"""Whose work a slot does next: owners take turns by time, and `priority` orders an owner's own jobs.

A message that arrives out of turn goes to the back of its queue, and the slot does the work whose turn it is. That
work's own message is later dropped, like any duplicate. Each slot keeps its own account, which no result depends on.
"""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from keirin.store import Store
from keirin_worker.scheduler import lines
from keirin_worker.scheduler.lines import Entry

_TURN_SECONDS = 1.0  # after which a chunk ends with its epoch if others wait
_LONGEST_TURN = 2.0  # after which another owner's work no longer waits for this slot
_LONGEST_DEBT = 5.0


class Turns:
    def __init__(self, store: Store, queue: str) -> None:
        self._store, self._queue = store, queue
        self._due_at: dict[str, float] = {}  # by owner: the end of their last turn, and then as long again
        self._turn: tuple[Entry, float] | None = None  # and its start
        self._contested: tuple[Entry, float] | None = None

    @property
    def is_over(self) -> bool:
        """Whether the work under way should end as soon as it can, since others wait."""
        return self._turn is not None and self._turn is self._contested

    @contextmanager
    def in_place_of(self, task: str, subject_id: str) -> Iterator[tuple[str, str]]:
        """The task and the subject to work on, now that this message has come."""
        line = self._line()
        entry = next((entry for entry in line if entry.id == subject_id), None)
        if entry and not entry.is_taken:
            first = self._first(line)
            if (first.owner, first.rank) != (entry.owner, entry.rank):
                self._store.broker.send(task, subject_id, entry.caption, self._queue)
                entry = first
        if entry is None:
            yield task, subject_id
            return
        with self.serving(entry):
            yield entry.task, entry.id

    @contextmanager
    def serving(self, entry: Entry) -> Iterator[None]:
        self._turn = entry, (started := time.monotonic())
        try:
            yield
        finally:
            self._turn, now = None, time.monotonic()
            self._due_at[entry.owner] = now + min(now - started, _LONGEST_DEBT)

    def look(self) -> bool:
        """Call this now and then, from another thread. True if a turn that goes on and on shuts another owner out."""
        if (turn := self._turn) is None or (seconds := time.monotonic() - turn[1]) < _TURN_SECONDS:
            return False
        own, line = turn[0], self._line()
        rivals = (entry for entry in line if not entry.is_taken)
        if any(e.owner != own.owner or (e.job_id != own.job_id and e.rank[0] <= own.rank[0]) for e in rivals):
            self._contested = turn
        return seconds > _LONGEST_TURN and any(entry.owner != own.owner for entry in _shut_out(line))

    def next_shut_out(self) -> Entry | None:
        return self._first(waiting) if (waiting := _shut_out(self._line())) else None

    def _line(self) -> list[Entry]:
        with self._store.read() as tx:
            return lines.at(tx, self._queue)

    def _first(self, line: Sequence[Entry]) -> Entry:
        """Of the owner with the fewest slots, and of those the one whose turn is due."""
        n_slots = Counter(entry.owner for entry in line if entry.is_taken)
        return min(
            (entry for entry in line if not entry.is_taken),
            key=lambda entry: (n_slots[entry.owner], self._due_at.get(entry.owner, -math.inf), entry.rank),
        )


def _shut_out(line: Sequence[Entry]) -> list[Entry]:
    """The work of owners who have no slot at all."""
    served = {entry.owner for entry in line if entry.is_taken}
    return [entry for entry in line if entry.owner not in served]
