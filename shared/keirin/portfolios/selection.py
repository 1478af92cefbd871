"""The definitions that race when a job lists none."""

from collections.abc import Callable, Sequence

from marshmallow import ValidationError

from keirin.data.profile import Profile
from keirin.data.summary import Parts
from keirin.errors import InputError, quoted
from keirin.planning import compatibility
from keirin.portfolios import images, raw_bytes, resumed, tables
from keirin.portfolios.effort import Effort
from keirin.portfolios.entry import entry
from keirin.spec.records import Definition, JobSpec


def portfolio(
    spec: JobSpec,
    profile: Profile,
    parts: Parts,
    *,
    earlier: Sequence[Definition],
    warn: Callable[[str], None],
    effort: Effort | None = None,
) -> list[Definition]:
    """`earlier` are the members of a model to start from."""
    effort, wanted = effort or Effort.of(spec, parts), spec.families or ()
    for family in wanted:
        compatibility.check_family(family, profile, "families")
    if earlier:
        return resumed.portfolio(
            earlier[0], effort, compatibility.image_shape(profile) if profile.kind == "images" else None
        )
    if profile.kind == "images":
        listed = images.portfolio(compatibility.image_shape(profile), effort, wanted, warn)
    elif profile.kind == "files":
        listed = raw_bytes.portfolio(effort)
    else:
        listed = list(tables.portfolio(parts, n_classes=len(profile.classes), ensemble=spec.ensemble))
        # A net of bytes reads one column, so beside others it would be at a loss.
        if compatibility.text_columns(profile) and (wanted or len(profile.features) == 1):
            listed += raw_bytes.portfolio(effort)
    if not wanted:
        return listed
    absent = [family for family in dict.fromkeys(wanted) if all(d.family != family for d in listed)]
    return [definition for definition in listed if definition.family in wanted] + [_plain(name) for name in absent]


def _plain(family: str) -> Definition:
    try:
        return entry(family, family, {}, heat=family)
    except ValidationError:
        raise InputError.at("families", f"{quoted(family)} needs params, so list it under definitions.") from None
