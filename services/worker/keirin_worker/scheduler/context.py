"""What one step of a search works with, and the little that it must remember, which is stored with the job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from typing import Any

from keirin.data.profile import Profile
from keirin.data.summary import Parts
from keirin.errors import InputError
from keirin.learning.seeds import derive_seed
from keirin.planning import planner
from keirin.spec.definition_schema import load_definition
from keirin.spec.records import Definition, JobSpec
from keirin.store import definitions
from keirin.store.database import Transaction
from keirin.store.tables import DatasetRow, DefinitionRow, JobRow


@dataclass(frozen=True, kw_only=True)
class Progress:
    generation: int = 1  # the next
    n_made: int = 0  # definitions, by the search
    n_rounds: int = 0  # of screening, for the next generation
    n_screened: int = 0
    n_refused: int = 0
    forked_at: int = 0  # pbt: the epoch of the last round of copying
    awaits_pace: bool = False
    was_late: bool = False  # the time was up before any epoch had finished
    is_over: bool = False


@dataclass(frozen=True)
class SearchContext:
    tx: Transaction
    job: JobRow
    spec: JobSpec  # as planned
    live: frozenset[int]  # the positions of the definitions that are still in the race

    @property
    def progress(self) -> Progress:
        return Progress(**self.job.search or {})

    def note(self, **changes: Any) -> None:
        self.job.search = vars(replace(self.progress, **changes))

    @cached_property
    def rows(self) -> list[DefinitionRow]:
        return list(definitions.of_job(self.tx, self.job.id))

    @cached_property
    def profile(self) -> Profile:
        return Profile.from_json(self.tx.get_one(DatasetRow, self.job.dataset_id).profile or {})

    @cached_property
    def parts(self) -> Parts:
        return Parts(**self.tx.get_one(DatasetRow, self.job.dataset_id).parts or {})

    def random(self, *purpose: int | str) -> Random:
        return Random(derive_seed(self.spec.seed, "search", *purpose))

    def fitted(self, definition: Definition) -> Definition:
        return planner.fitted(self.spec, self.profile, self.parts, definition, "search")

    def definition(self, family: str, layers: Sequence[Mapping[str, Any]]) -> Definition | None:
        """Of `params` and `training` laid over one another. None if they clash."""
        given = {
            part: {k: v for layer in layers for k, v in layer.get(part, {}).items()} for part in ("params", "training")
        }
        try:
            return self.fitted(load_definition({"family": family, **given}, "search"))
        except InputError:
            return None

    def add(self, definition: Definition, **columns: Any) -> DefinitionRow:
        """One without a name is called after its family and place."""
        name = definition.name or f"{definition.family}-{len(self.rows) + 1}"
        while any(row.name == name for row in self.rows[: self._n_listed]):
            name += "+"
        self.rows.append(definitions.add(self.tx, self.job, len(self.rows), replace(definition, name=name), **columns))
        return self.rows[-1]

    @cached_property
    def _n_listed(self) -> int:
        return sum(not row.generation for row in self.rows)
