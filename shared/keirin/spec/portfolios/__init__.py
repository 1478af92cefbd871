"""The definitions that race when a job lists none."""

from collections.abc import Callable, Sequence

from marshmallow import ValidationError

from keirin.data.profile import Profile
from keirin.data.summary import Parts
from keirin.errors import InputError, quoted
from keirin.spec import suiting
from keirin.spec.entries import entry
from keirin.spec.portfolios import contents, images, resumed, tables
from keirin.spec.portfolios.effort import Effort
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
        suiting.check_family(family, profile, "families")
    if earlier:
        return resumed.portfolio(earlier[0], effort, suiting.image_shape(profile) if profile.kind == "images" else None)
    if profile.kind == "images":
        listed = images.portfolio(suiting.image_shape(profile), effort, wanted, warn)
    elif profile.kind == "files":
        listed = contents.portfolio(effort)
    else:
        listed = list(tables.portfolio(parts, n_classes=len(profile.classes), ensemble=spec.ensemble))
        # A net of bytes reads one column, so beside others it would be at a loss.
        if suiting.text_columns(profile) and (wanted or len(profile.features) == 1):
            listed += contents.portfolio(effort)
    if not wanted:
        return listed
    absent = [family for family in dict.fromkeys(wanted) if all(d.family != family for d in listed)]
    return [definition for definition in listed if definition.family in wanted] + [_plain(name) for name in absent]


def _plain(family: str) -> Definition:
    try:
        return entry(family, family, {}, heat=family)
    except ValidationError:
        raise InputError.at("families", f"{quoted(family)} needs params, so list it under definitions.") from None
