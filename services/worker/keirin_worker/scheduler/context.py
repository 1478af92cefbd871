"""What one step of a search works with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random
from typing import Any

from keirin.data.profile import Profile
from keirin.data.split_sizes import SplitSizes
from keirin.errors import InputError
from keirin.learning.seeds import derive_seed
from keirin.planning import planner
from keirin.planning.own_code import code_definition
from keirin.planning.plan import Plan, SearchProgress
from keirin.plugins.definition import Definition, DefinitionSpec
from keirin.spec.definition_schema import load_definition
from keirin.spec.records import Search
from keirin.store import definitions
from keirin.store.database import Transaction
from keirin.store.tables import DatasetRow, DefinitionRow, JobRow


@dataclass(frozen=True)
class Generation:
    """What the next one is to be."""

    search: Search  # with its family and space
    count: int
    under: Mapping[str, Any] = field(default_factory=dict)  # `params` and `training` that a point overrules
    over: Mapping[str, Any] = field(default_factory=dict)  # and those that overrule it


@dataclass(frozen=True)
class SearchContext:
    tx: Transaction
    job: JobRow
    plan: Plan
    live: frozenset[int]  # the positions of the definitions that are still in the race

    @property
    def progress(self) -> SearchProgress:
        return self.job.search or SearchProgress()

    def note(self, **changes: Any) -> None:
        self.job.search = replace(self.progress, **changes)

    @cached_property
    def rows(self) -> list[DefinitionRow]:
        return list(definitions.of_job(self.tx, self.job.id))

    @cached_property
    def profile(self) -> Profile:
        assert self._dataset.profile is not None
        return self._dataset.profile

    @cached_property
    def parts(self) -> SplitSizes:
        assert self._dataset.parts is not None
        return self._dataset.parts

    def random(self, *purpose: int | str) -> Random:
        return Random(derive_seed(self.plan.seed, "search", *purpose))

    def fitted(self, definition: DefinitionSpec) -> Definition:
        return planner.fitted(self.plan, self.profile, self.parts, definition, "search")

    def definition(self, family: str, layers: Sequence[Mapping[str, Any]]) -> Definition | None:
        """Of `params` and `training` laid over one another. None if they clash."""
        given = {
            part: {k: v for layer in layers for k, v in layer.get(part, {}).items()} for part in ("params", "training")
        }
        if self.plan.code:
            return code_definition(self.plan, given["params"])
        try:
            return self.fitted(load_definition({"family": family, **given}, "search"))
        except InputError:
            return None

    def add(self, definition: Definition, **columns: Any) -> DefinitionRow:
        """One without a name is called after its family or function, and its place."""
        stem = self.plan.code.name if self.plan.code else definition.family
        name = definition.name or f"{stem}-{len(self.rows) + 1}"
        while any(row.name == name for row in self.rows[: self._n_listed]):
            name += "+"
        self.rows.append(definitions.add(self.tx, self.job, len(self.rows), replace(definition, name=name), **columns))
        return self.rows[-1]

    @cached_property
    def _dataset(self) -> DatasetRow:
        return self.tx.get_one(DatasetRow, self.job.dataset_id)

    @cached_property
    def _n_listed(self) -> int:
        return sum(not row.generation for row in self.rows)
