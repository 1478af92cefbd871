"""Chooses the portfolio for a dataset."""

from collections.abc import Callable, Sequence

from marshmallow import ValidationError

from keirin.data.profile import Profile
from keirin.errors import InputError, quoted
from keirin.plugins.definition import DefinitionSpec
from keirin.portfolios import images, raw_bytes, resumed, tables
from keirin.portfolios.effort import Effort
from keirin.portfolios.entry import entry
from keirin.portfolios.recipes import TableSize


def portfolio(
    profile: Profile,
    effort: Effort,
    *,
    wanted: Sequence[str] = (),
    ensemble: bool = False,
    debug: bool = False,
    is_monotone: bool = False,
    earlier: Sequence[DefinitionSpec] = (),
    warn: Callable[[str], None] = lambda _: None,
) -> list[DefinitionSpec]:
    """`wanted` narrows it to these families, and `earlier` are the members of a model to start from."""
    if earlier:
        return resumed.portfolio(earlier[0], effort, profile.image_shape if profile.kind == "images" else None)
    if profile.kind == "images":
        listed = images.portfolio(profile.image_shape, effort, wanted, warn)
    elif profile.kind == "files":
        listed = raw_bytes.portfolio(effort)
    else:
        size = TableSize.of(profile, effort.parts, is_monotone=is_monotone)
        listed = tables.portfolio(size, wanted, ensemble=ensemble, time=effort.time, needs_net=debug)
        # A net of bytes reads one column, so beside others it would be at a loss.
        if profile.text_columns and not is_monotone and (wanted or len(profile.features) == 1):
            listed += raw_bytes.portfolio(effort)
    if not wanted:
        return listed
    absent = [family for family in dict.fromkeys(wanted) if all(d.family != family for d in listed)]
    return [definition for definition in listed if definition.family in wanted] + [_plain(name) for name in absent]


def _plain(family: str) -> DefinitionSpec:
    try:
        return entry(family, family, {}, heat=family)
    except ValidationError:
        raise InputError.at("families", f"{quoted(family)} needs params, so list it under definitions.") from None
