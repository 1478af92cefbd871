"""A sampler proposes points of a search space. It keeps no memory: all that it may know is passed in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from random import Random

Point = dict[str, float]  # by a dimension's name: a Choice's index, or a Range's number


@dataclass(frozen=True)
class Choice:
    values: tuple[Any, ...]

    @property
    def is_ordered(self) -> bool:
        """Whether its values are rising numbers, so that neighbours are likely to do alike."""
        are_numbers = all(type(value) in (int, float) for value in self.values)
        return are_numbers and len(self.values) > 2 and list(self.values) == sorted(self.values)


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    is_whole: bool = False
    is_log: bool = False


class Space(Protocol):
    def draw(self, choose: Callable[[str, Choice | Range], float]) -> Point:
        """Ask `choose` for each dimension in turn. Which come up may depend on its earlier answers."""


@dataclass(frozen=True)
class Trial:
    point: Point
    best: tuple[float, ...]  # its best merit up to each epoch. Empty if it failed or was refused


class Sampler(Protocol):
    """Made by calling the entry point with the job's `search` settings."""

    @property
    def is_adaptive(self) -> bool:
        """Whether it learns from trials, and so is asked a generation at a time."""

    def propose(self, space: Space, trials: Sequence[Trial], random: "Random") -> Iterator[Point]:
        """Yield points for as long as asked. `trials` are finished, oldest first. Draw only on `random`."""
