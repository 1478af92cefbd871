"""Chooses the portfolio for a dataset."""

from collections.abc import Callable, Sequence

from marshmallow import ValidationError

from keirin.data.profile import Profile
from keirin.errors import InputError, quoted
from keirin.families import load_family
from keirin.plugins.definition import DefinitionSpec
from keirin.portfolios import contents, images, raw_bytes, resumed, tables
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
    else:
        listed, is_one_content = [], len(profile.features) <= len(profile.contents) == 1
        if profile.kind == "table" and (wanted or is_monotone or debug or not is_one_content):
            size = TableSize.of(profile, effort.parts, is_monotone=is_monotone)
            listed = tables.portfolio(size, wanted, ensemble=ensemble, time=effort.time, needs_net=debug)
        if (profile.contents or profile.target.is_multilabel) and (not wanted or set(wanted) & contents.FAMILIES):
            own = contents.portfolio(profile, effort, wanted, warn, is_monotone=is_monotone)
            listed += [
                one for one in own if not is_monotone or load_family(one.family).keeps_directions(one.params, None)
            ]
        is_raw = profile.kind == "files" and not profile.contents
        if is_raw or (wanted and not is_monotone and (profile.text_columns or profile.kind == "files")):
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
