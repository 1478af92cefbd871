"""Finds plugins of every kind by name, through entry points. Built-in ones are no exception."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from itertools import filterfalse
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from keirin.errors import InputError, quoted, suggest

if TYPE_CHECKING:
    from keirin.plugins import Family, LearnerFamily, Loss, Metric, Policy, Sampler, Score  # noqa: F401

T = TypeVar("T")


class Registry(Generic[T]):
    def __init__(self, noun: str, group: str) -> None:
        self._noun = noun
        self._group = group

    def names(self) -> list[str]:
        return sorted(self._points())

    def check(self, name: str) -> None:
        """Refuse an unknown name without importing anything."""
        if name not in self._points():
            raise InputError(f"There is no {self._noun} {quoted(name)}. {suggest(name, self.names())}")

    def create(self, name: str, *arguments: Any) -> T:
        self.check(name)
        plugin: T = _load(self._points()[name])(*arguments)
        return plugin

    def is_built_in(self, name: str) -> bool:
        return _is_built_in(self._points()[name])

    def _points(self) -> dict[str, EntryPoint]:
        """A plugin takes the place of a built-in one, so that a name which a later release adds cannot break it."""
        points, found = _installed().get(self._group, ()), dict[str, EntryPoint]()
        for point in filterfalse(_is_built_in, points):
            if (first := found.setdefault(point.name, point)).value != point.value:
                # Which would win depends on the order of sys.path, and so could differ from one worker to the next.
                both = " and ".join(sorted([first.value, point.value]))
                raise InputError(f"Two plugins in {self._group} are named {quoted(point.name)}: {both}. Uninstall one.")
        return {point.name: point for point in points} | found


def _is_built_in(point: EntryPoint) -> bool:
    return point.value.startswith(("keirin.", "keirin_worker."))


_load = cache(EntryPoint.load)


@cache
def _installed() -> dict[str, list[EntryPoint]]:
    """By group, and all at once, since each search reads the metadata of every installed package."""
    points = entry_points()
    return {group: list(points.select(group=group)) for group in points.groups if group.startswith("keirin.")}


families = Registry["Family[Any] | LearnerFamily"]("family", "keirin.families")
policies = Registry["Policy"]("policy", "keirin.policies")
metrics = Registry["Metric"]("metric", "keirin.metrics")
losses = Registry["Loss"]("loss", "keirin.losses")
samplers = Registry["Sampler"]("algorithm", "keirin.samplers")
scores = Registry["Score"]("score", "keirin.scores")
