"""`increasing` and `decreasing`: which columns they mean, and which definitions can keep them."""

from collections.abc import Callable, Sequence

from keirin import registry
from keirin.data.cells.column_names import match_names
from keirin.data.profile import Profile
from keirin.errors import InputError, quoted, suggest
from keirin.families import load_family
from keirin.plugins.definition import DefinitionSpec
from keirin.spec.records import JobSpec

_KEYS = ("increasing", "decreasing")
_ORDERED_KINDS = ("numeric", "boolean", "duration")


def settled_directions(spec: JobSpec, profile: Profile) -> dict[str, tuple[str, ...]]:
    """Both keys, with the columns as the table spells them."""
    settled = {key: tuple(_column(name, profile, key) for name in getattr(spec, key)) for key in _KEYS}
    if both := set(settled["increasing"]) & set(settled["decreasing"]):
        raise InputError.at("decreasing", f"Column {quoted(min(both))} is listed as increasing too.")
    return settled


def keepers(definitions: Sequence[DefinitionSpec], warn: Callable[[str], None]) -> list[DefinitionSpec]:
    """If none can keep them, all stay, so that planning refuses the first by its place."""
    kept = [one for one in definitions if _keeps(one)]
    if 0 < len(kept) < len(definitions):
        names = ", ".join([quoted(one.name) for one in definitions if not _keeps(one)][:20])
        warn(f"These cannot keep a column increasing or decreasing, and so do not race: {names}.")
    return kept or list(definitions)


def check(definition: DefinitionSpec, field: str) -> None:
    if not _keeps(definition):
        able = [name for name in registry.families.names() if load_family(name).keeps_directions({}, None)]
        subject = "With these settings, " * (definition.family in able) + quoted(definition.family)
        problem = f"{subject} cannot keep a column increasing or decreasing."
        raise InputError.at(field, f"{problem} With their usual settings, these can: {', '.join(able)}.")


def _keeps(definition: DefinitionSpec) -> bool:
    return load_family(definition.family).keeps_directions(definition.params, definition.training.loss)


def _column(name: str, profile: Profile, key: str) -> str:
    if profile.kind != "table" or profile.task not in ("binary", "regression"):
        raise InputError.at(key, "It needs a table whose label is a quantity or has two classes.")
    if not (found := match_names([name], profile.names)):
        raise InputError.at(key, f"The table has no column {quoted(name)}. {suggest(name, profile.names)}")
    column = next(column for column in profile.columns if column.name == found[name])
    if column.role != "feature":
        raise InputError.at(key, f"Column {quoted(name)} is no feature: its role is {column.role}.")
    if column.kind not in _ORDERED_KINDS:
        raise InputError.at(key, f"Column {quoted(name)} is {column.kind}, and must be numeric, boolean or a duration.")
    return column.name
