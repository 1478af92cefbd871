"""A job's spec with every choice settled. It is stored with the job, so that no later default can change a race."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from msgspec import convert

from keirin.data.profile import Profile
from keirin.spec.records import JobSettings
from keirin.targets import Target, target_of

AUTO = "auto"


@dataclass(frozen=True, kw_only=True)
class Plan(JobSettings):
    metric: str
    tune_threshold: bool
    smooth: bool
    precision: str  # AUTO lets the device that takes the first chunk choose

    def target(self, profile: Profile) -> Target:
        return target_of(profile.task, profile.classes, self.positive, separator=profile.target.separator)

    def to_json(self) -> dict[str, Any]:
        settings = {key: value for key, value in asdict(self).items() if key != "code" or value}
        return settings | {"precision": None if self.precision == AUTO else self.precision}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return convert({"refit": False, "smooth": False, **stored, "precision": stored["precision"] or AUTO}, cls)


@dataclass(frozen=True, kw_only=True)
class SearchProgress:
    """The little that a search must remember. Its trials are the definitions' rows."""

    generation: int = 1  # the next
    n_made: int = 0  # definitions, by the search
    n_rounds: int = 0  # of screening, for the next generation
    n_screened: int = 0
    n_refused: int = 0
    forked_at: int = 0  # pbt: the epoch of the last round of copying
    awaits_pace: bool = False
    was_late: bool = False  # the time was up before any epoch had finished
    is_over: bool = False
