"""Fits a spec to its dataset: checks what depends on the data, and settles every choice left open.

The result is stored with the job, so that no later default and no worker's hardware can change a race.
"""

from collections.abc import Callable
from dataclasses import replace

from keirin import registry
from keirin.data.names import folded
from keirin.data.profile import Profile
from keirin.data.summary import Parts
from keirin.errors import InputError, quoted, suggest
from keirin.families import traits
from keirin.spec import suiting, warm_start
from keirin.spec.portfolios import portfolio
from keirin.spec.portfolios.effort import FEWEST_STEPS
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
    definitions = _entrants(spec, profile, parts, start, warn)
    favours_rare = metric == "f1" and _is_imbalanced(profile)
    if spec.tune_threshold and not profile.classes:
        raise InputError.at("tune_threshold", "A regression has no threshold.")
    return replace(
        spec,
        tune_threshold=favours_rare if spec.tune_threshold is None else spec.tune_threshold,
        metric=metric,
        positive=_positive(spec.positive, profile),
        race=_race(spec.race, metric),
        definitions=tuple(
            _definition(definition, place, profile.task, parts, spec.race, favours_rare)
            for place, definition in enumerate(definitions)
        ),
    )


def _entrants(
    spec: JobSpec, profile: Profile, parts: Parts, start: warm_start.Manifest | None, warn: Callable[[str], None]
) -> list[Definition]:
    earlier = [] if start is None else warm_start.members(start, profile)
    if spec.definitions:
        listed = list(warm_start.matched(spec.definitions, earlier) if earlier else spec.definitions)
        if earlier and not any(definition.starts_from for definition in listed):
            raise warm_start.nothing_matches(earlier)
    else:
        listed = portfolio(spec, profile, parts, earlier=earlier, warn=warn)
    settled = []
    for place, definition in enumerate(listed):
        suiting.check_family(definition.family, profile, f"definitions[{place}].family")
        params = suiting.settled_params(definition.family, definition.params, profile, f"definitions[{place}].params")
        settled.append(replace(definition, params=params))
    return settled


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


def _is_imbalanced(profile: Profile) -> bool:
    return 2 * min(profile.classes.values()) < max(profile.classes.values())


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


def _definition(
    definition: Definition, place: int, task: str, parts: Parts, race: Race, favours_rare: bool
) -> Definition:
    training = definition.training
    loss = training.loss or ("mse" if task == "regression" else "cross_entropy")
    if task not in registry.losses.create(loss).tasks:
        raise InputError.at(f"definitions[{place}].training.loss", f"{quoted(loss)} does not suit a {task} task.")
    if training.shards > max(parts.train // 2, 1):
        message = f"{training.shards} is too many for {parts.train} training rows: each shard needs two."
        raise InputError.at(f"definitions[{place}].training.shards", message)
    if training.class_weights == "balanced" and task == "regression":
        raise InputError.at(f"definitions[{place}].training.class_weights", "A regression has no classes.")
    class_weights = training.class_weights or ("balanced" if favours_rare else "none")
    epochs = training.epochs or race.max_epochs
    training = replace(training, steps_per_epoch=training.steps_per_epoch or _steps_for_few_rows(definition, parts))
    return replace(definition, training=replace(training, loss=loss, epochs=epochs, class_weights=class_weights))


def _steps_for_few_rows(definition: Definition, parts: Parts) -> int | None:
    """A family's own few epochs are meant for many rows, and over a small folder would be a handful of steps."""
    training, own = definition.training, traits.training_defaults(definition.family, definition.params)
    has_own_pace = (training.epochs, training.batch_size) == (own.get("epochs"), own.get("batch_size"))
    is_short = training.epochs is not None and parts.train < FEWEST_STEPS * training.batch_size
    return FEWEST_STEPS if has_own_pace and is_short else None
