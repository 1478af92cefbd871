"""Fits a spec to its dataset: checks what depends on the data, and settles every choice left open.

The result is stored with the job, so that no later default and no worker's hardware can change a race.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from keirin import registry
from keirin.data.names import folded
from keirin.data.profile import Profile
from keirin.data.summary import Parts
from keirin.errors import InputError, quoted, suggest
from keirin.families import traits
from keirin.planning import compatibility, warm_start
from keirin.planning.search import settled_search
from keirin.portfolios.effort import FEWEST_STEPS
from keirin.portfolios.selection import portfolio
from keirin.sdk import reports
from keirin.spec.records import Definition, JobSpec, Race

_DEFAULT_METRICS = {"binary": "auc", "multiclass": "accuracy", "regression": "rmse"}
_DEFAULT_MARGIN = 0.2


def plan(
    spec: JobSpec,
    profile: Profile,
    parts: Parts | None,
    *,
    start: warm_start.Manifest | None = None,
    warn: Callable[[str], None] = lambda _: None,
) -> JobSpec:
    """`start` is the manifest of the model in `start_from`."""
    if parts is None:
        raise InputError.at("dataset", f"It cannot be trained on yet. {profile.warnings[-1]}")
    metric = _metric(spec.metric, profile, parts)
    if spec.tune_threshold and not profile.classes:
        raise InputError.at("tune_threshold", "A regression has no threshold.")
    spec = replace(
        spec,
        tune_threshold=_favours_rare(metric, profile) if spec.tune_threshold is None else spec.tune_threshold,
        metric=metric,
        positive=_positive(spec.positive, profile),
        race=_race(spec.race, metric),
    )
    fit = partial(fitted, spec, profile, parts)
    entrants = _entrants(spec, profile, parts, start, warn)
    definitions = tuple(fit(definition, f"definitions[{place}]") for place, definition in enumerate(entrants))
    return replace(spec, definitions=definitions, search=settled_search(spec, profile, fit))


def fitted(spec: JobSpec, profile: Profile, parts: Parts, definition: Definition, field: str) -> Definition:
    """The definition with all that the dataset settles. `spec` has its metric, and `field` is what errors call it."""
    compatibility.check_family(definition.family, profile, f"{field}.family")
    params = compatibility.settled_params(definition.family, definition.params, profile, f"{field}.params")
    training, task = definition.training, profile.task
    if params.get("mirror_average") and not training.flip:
        params = {**params, "mirror_average": False}
    if training.min_lr > training.lr:
        raise InputError.at(f"{field}.training.min_lr", f"{training.min_lr} is above lr, which is {training.lr}.")
    loss = training.loss or ("mse" if task == "regression" else "cross_entropy")
    if task not in registry.losses.create(loss).tasks:
        raise InputError.at(f"{field}.training.loss", f"{quoted(loss)} does not suit a {task} task.")
    if training.shards > max(parts.train // 2, 1):
        message = f"{training.shards} is too many for {parts.train} training rows: each shard needs two."
        raise InputError.at(f"{field}.training.shards", message)
    if training.class_weights == "balanced" and task == "regression":
        raise InputError.at(f"{field}.training.class_weights", "A regression has no classes.")
    training = replace(
        training,
        loss=loss,
        epochs=training.epochs or spec.race.max_epochs,
        steps_per_epoch=training.steps_per_epoch or _steps_for_few_rows(definition, parts),
        class_weights=training.class_weights or ("balanced" if _favours_rare(spec.metric, profile) else "none"),
    )
    return replace(definition, params=params, training=training)


def awaits_pace(spec: JobSpec, profile: Profile) -> bool:
    """Whether the portfolio is sized only once a worker has measured its speed."""
    return (
        spec.time is not None
        and profile.kind != "table"
        and not (spec.definitions or spec.from_report or spec.start_from)
    )


def _entrants(
    spec: JobSpec, profile: Profile, parts: Parts, start: warm_start.Manifest | None, warn: Callable[[str], None]
) -> list[Definition]:
    earlier = [] if start is None else warm_start.members(start, profile)
    listed = [*(spec.definitions or ()), *(reports.best_of(spec.from_report) if spec.from_report else ())]
    if len({definition.name for definition in listed}) < len(listed):
        raise InputError.at("from_report", "Two definitions have the same name. Rename the one that is listed.")
    if listed and earlier:
        listed = list(warm_start.matched(listed, earlier, profile))
        if not any(definition.starts_from for definition in listed):
            raise warm_start.nothing_matches(earlier)
    searches = spec.search and spec.search.count != 0
    if listed or spec.from_report or (searches and spec.time is None and not earlier and not spec.families):
        return listed
    if awaits_pace(spec, profile):
        portfolio(spec, profile, parts, earlier=(), warn=lambda _: None)  # to refuse bad `families` now
        return []
    return portfolio(spec, profile, parts, earlier=earlier, warn=warn)


def _metric(asked: str | None, profile: Profile, parts: Parts) -> str:
    name = asked or _DEFAULT_METRICS[profile.task]
    if profile.task not in registry.metrics.create(name).tasks:
        suited = [m for m in registry.metrics.names() if profile.task in registry.metrics.create(m).tasks]
        message = f"{quoted(name)} does not suit a {profile.task} task. Choose from {', '.join(suited)}."
        raise InputError.at("metric", message)
    if name in ("auc", "r2") and not parts.validation_varies:
        if asked:
            raise InputError.at("metric", f"{quoted(name)} is undefined: all validation rows have the same label.")
        return "log_loss"
    return name


def _favours_rare(metric: str | None, profile: Profile) -> bool:
    return metric == "f1" and 2 * min(profile.classes.values()) < max(profile.classes.values())


def _positive(asked: str | None, profile: Profile) -> str | None:
    if profile.task != "binary":
        if asked is not None:
            raise InputError.at("positive", f"Only a binary task has a positive class, and this one is {profile.task}.")
        return None
    if asked is None:
        return min(reversed(profile.classes), key=profile.classes.__getitem__)
    for name in profile.classes:
        if folded(name) == folded(asked):
            return name
    raise InputError.at("positive", f"There is no class {quoted(asked)}. {suggest(asked, profile.classes)}")


def _race(race: Race, metric_name: str) -> Race:
    metric = registry.metrics.create(metric_name)
    if race.stop_at is not None and (
        race.stop_at > metric.perfect if metric.maximize else race.stop_at < metric.perfect
    ):
        advice = " Scores are fractions, not percents." if metric.perfect == 1 else ""
        message = f"{race.stop_at:g} is out of range: the best possible {metric_name} is {metric.perfect:g}.{advice}"
        raise InputError.at("race.stop_at", message)
    if race.policy == "margin" and race.margin is None and race.relative_margin is None:
        # An error's size depends on the label's unit, so no fixed margin could suit it.
        return (
            replace(race, margin=_DEFAULT_MARGIN) if metric.maximize else replace(race, relative_margin=_DEFAULT_MARGIN)
        )
    return race


def _steps_for_few_rows(definition: Definition, parts: Parts) -> int | None:
    """A family's own few epochs are meant for many rows, and over a small folder would be a handful of steps."""
    training, own = definition.training, traits.training_defaults(definition.family, definition.params)
    has_own_pace = (training.epochs, training.batch_size) == (own.get("epochs"), own.get("batch_size"))
    is_short = training.epochs is not None and parts.train < FEWEST_STEPS * training.batch_size
    return FEWEST_STEPS if has_own_pace and is_short else None
