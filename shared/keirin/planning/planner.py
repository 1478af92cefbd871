"""Fits a spec to its dataset: checks what depends on the data, and settles every choice left open."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from keirin import registry
from keirin.data.cells.column_names import folded
from keirin.data.cells.missing_and_boolean import BOOLEANS
from keirin.data.profile import Profile
from keirin.data.split_sizes import SplitSizes
from keirin.errors import InputError, quoted, suggest
from keirin.families import load_family
from keirin.metrics import thresholds
from keirin.metrics.decisions import TUNABLE
from keirin.metrics.names import is_macro_average, own_name
from keirin.metrics.scoring import names_for
from keirin.model.manifest import Manifest
from keirin.planning import compatibility, monotone, warm_start
from keirin.planning.plan import AUTO, Plan
from keirin.planning.search import settled_search
from keirin.plugins.definition import Definition, DefinitionSpec, Training
from keirin.portfolios.effort import FEWEST_STEPS, Effort
from keirin.portfolios.selection import portfolio
from keirin.spec.definition_schema import load_definition
from keirin.spec.records import FromReport, JobSpec, Race

DEFAULT_MARGIN = 0.2
_SMOOTH_BELOW = 20_000  # validation rows. On fewer, chance tells two good models' accuracies apart


def plan_job(
    spec: JobSpec,
    profile: Profile,
    parts: SplitSizes | None,
    *,
    start: Manifest | None = None,
    has_gpu: bool = False,
    warn: Callable[[str], None] = lambda _: None,
) -> tuple[Plan, list[Definition]]:
    """The plan, and the definitions that enter at once. `start` is the model in `start_from`."""
    if parts is None:
        raise InputError.at("dataset", f"It cannot be trained on yet. {profile.warnings[-1]}")
    metric = _metric(spec.metric, profile, parts)
    if spec.tune_threshold and profile.target.is_regression:
        raise InputError.at("tune_threshold", "A regression has no threshold.")
    if spec.threshold:
        thresholds.check_task(profile.task)
    is_worth_tuning = metric in TUNABLE and _favours_rare(metric, profile) and not spec.threshold
    is_worth_tuning |= profile.target.is_multilabel
    settled: dict[str, Any] = {
        **monotone.settled_directions(spec, profile),
        "tune_threshold": is_worth_tuning if spec.tune_threshold is None else spec.tune_threshold,
        "smooth": _is_smooth(spec, metric, profile, parts),
        "metric": metric,
        "positive": _positive(spec.positive, profile),
        "race": _race(spec.race, metric),
        "precision": spec.precision or AUTO,
        "refit": spec.may_refit and profile.kind == "table",
    }
    plan = Plan(**{key: getattr(spec, key) for key in Plan.__dataclass_fields__} | settled)
    fit = partial(fitted, plan, profile, parts)
    entrants = _entrants(spec, profile, Effort.of(parts, spec.race.max_epochs, spec.time, has_gpu=has_gpu), start, warn)
    entrants = monotone.keepers(entrants, warn) if spec.directions else entrants
    definitions = [fit(definition, f"definitions[{place}]") for place, definition in enumerate(entrants)]
    return replace(plan, search=settled_search(spec, profile, fit)), definitions


def fitted(plan: Plan, profile: Profile, parts: SplitSizes, given: DefinitionSpec, field: str) -> Definition:
    """The definition with all that the job and its dataset settle. `field` is what errors call it."""
    compatibility.check_family(given.family, profile, f"{field}.family")
    if plan.directions:
        monotone.check(given, field)
    family, training, target = load_family(given.family), given.training, profile.target
    params = compatibility.settled_params(given.family, given.params, profile, f"{field}.params")
    if training.min_lr > training.lr:
        raise InputError.at(f"{field}.training.min_lr", f"{training.min_lr} is above lr, which is {training.lr}.")
    suited = [name for name in family.losses or () if target.task in registry.losses.create(name).tasks]
    usual = suited[0] if suited and target.default_loss not in suited else target.default_loss
    loss, epochs = training.loss or usual, training.epochs or plan.race.max_epochs
    if target.task not in registry.losses.create(loss).tasks:
        raise InputError.at(f"{field}.training.loss", f"{quoted(loss)} does not suit a {target.task} task.")
    if training.shards > max(parts.train // 2, 1):
        message = f"{training.shards} is too many for {parts.train} training rows: each shard needs two."
        raise InputError.at(f"{field}.training.shards", message)
    if training.class_weights == "balanced" and (target.is_regression or target.is_multilabel):
        problem = "A regression has no classes." if target.is_regression else "Each label gets a threshold instead."
        raise InputError.at(f"{field}.training.class_weights", problem)
    settled = replace(
        training,
        loss=loss,
        epochs=epochs,
        steps_per_epoch=training.steps_per_epoch or _steps_for_few_rows(given, parts),
        class_weights=training.class_weights or ("balanced" if _favours_rare(plan.metric, profile) else "none"),
    )
    own: dict[str, Any] = {"training": Training(**vars(settled)), "last_epoch": min(epochs, plan.race.max_epochs)}
    return Definition(**{**vars(given), **own, "params": family.under_training(params, training)})


def awaits_pace(spec: JobSpec, profile: Profile) -> bool:
    """Whether the portfolio is sized only once a worker has measured its speed."""
    return spec.fills_time and profile.kind != "table" and not profile.contents


def _entrants(
    spec: JobSpec, profile: Profile, effort: Effort, start: Manifest | None, warn: Callable[[str], None]
) -> list[DefinitionSpec]:
    earlier = [] if start is None else warm_start.members(start, profile)
    listed = [*(spec.definitions or ()), *(_best_of(spec.from_report, warn) if spec.from_report else ())]
    if len({definition.name for definition in listed}) < len(listed):
        raise InputError.at("from_report", "Two definitions have the same name. Rename the one that is listed.")
    if listed and earlier:
        listed = list(warm_start.matched(listed, earlier, profile))
        if not any(definition.starts_from for definition in listed):
            raise warm_start.nothing_matches(earlier)
    searches = spec.search and spec.search.count != 0
    if listed or spec.from_report or (searches and spec.time is None and not earlier and not spec.families):
        return listed
    for family in spec.families or ():
        compatibility.check_family(family, profile, "families")
    is_paced = awaits_pace(spec, profile)
    choose = partial(portfolio, profile, effort, wanted=spec.families or (), ensemble=spec.ensemble, debug=spec.debug)
    choose = partial(choose, is_monotone=bool(spec.directions))
    if is_paced:
        choose()  # to refuse bad `families` now
    return [] if is_paced else choose(earlier=earlier, warn=warn)


def _best_of(asked: FromReport, warn: Callable[[str], None]) -> Iterator[DefinitionSpec]:
    """They train anew, for as long as the new race says."""
    assert not isinstance(asked.report, str)
    for row in (asked.report or ())[: asked.top]:
        is_known = row["family"] in registry.families.names()  # or loading it says so
        keys = load_family(row["family"]).training_keys if is_known else ()
        training = {**row["training"], "epochs": None, **{k: v for k, v in asked.training.items() if k in keys}}
        named = {key: row[key] for key in ("name", "family", "params")}
        try:
            yield load_definition(named | {"training": training}, "from_report")
        except InputError:
            if asked.training.get("loss") not in registry.losses.names():
                raise
            yield load_definition(named | {"training": training | {"loss": row["training"].get("loss")}}, "from_report")
            warn(f"{quoted(row['name'])} cannot train with the loss {training['loss']}, so it keeps its own.")


def _metric(asked: str | None, profile: Profile, parts: SplitSizes) -> str:
    name = own_name(asked or profile.target.default_metric)
    if asked and is_macro_average(asked) and profile.task == "binary":
        raise InputError.at("metric", f"For two classes there is only {name}, which is that of the positive class.")
    if profile.task not in registry.metrics.create(name).tasks:
        message = (
            f"{quoted(name)} does not suit a {profile.task} task. Choose from {', '.join(names_for(profile.task))}."
        )
        raise InputError.at("metric", message)
    if (name == "rmsle" and parts.has_negative_label) or (name == "mape" and parts.has_zero_label):
        values = "negative values, which have no logarithm" if name == "rmsle" else "zeros, which it would divide by"
        raise InputError.at("metric", f"{name} is undefined: the label {quoted(profile.label)} has {values}. Use mae.")
    if name in ("auc", "pr_auc", "r2") and not parts.validation_varies:
        if asked:
            raise InputError.at("metric", f"{quoted(name)} is undefined: all validation rows have the same label.")
        return "log_loss"
    return name


def _is_smooth(spec: JobSpec, metric: str, profile: Profile, parts: SplitSizes) -> bool:
    in_units_of_metric = spec.race.stop_at is not None or spec.race.policy == "margin"
    if spec.smooth and (profile.target.is_regression or in_units_of_metric):
        raise InputError.at("smooth", "It suits neither a regression, nor stop_at, nor the policy margin.")
    if profile.target.is_multilabel and spec.smooth:
        raise InputError.at("smooth", "It does not suit several labels.")
    if spec.smooth is not None or profile.target.is_multilabel:
        return bool(spec.smooth)
    is_left_to_keirin = not (spec.definitions or spec.from_report or spec.objectives or spec.evaluators)
    is_left_to_keirin &= not spec.threshold and not (spec.search and spec.search.family) and not in_units_of_metric
    return is_left_to_keirin and metric == "accuracy" and profile.kind == "table" and parts.validation < _SMOOTH_BELOW


def _favours_rare(metric: str, profile: Profile) -> bool:
    is_by_class = metric in (*TUNABLE, "recall") and not profile.target.is_multilabel
    return is_by_class and 2 * min(profile.classes.values()) < max(profile.classes.values())


def _positive(asked: str | None, profile: Profile) -> str | None:
    if profile.task != "binary":
        if asked is not None:
            raise InputError.at("positive", f"Only a binary task has a positive class, and this one is {profile.task}.")
        return None
    if asked is None:
        return min(reversed(profile.classes), key=profile.classes.__getitem__)
    are_truths = sorted(BOOLEANS.get(folded(name), -1) for name in profile.classes) == [0, 1]
    for name in profile.classes:
        if folded(name) == folded(asked) or (are_truths and BOOLEANS[folded(name)] == BOOLEANS.get(folded(asked))):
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
        if metric.maximize:
            return replace(race, margin=DEFAULT_MARGIN)
        return replace(race, relative_margin=DEFAULT_MARGIN)
    return race


def _steps_for_few_rows(definition: DefinitionSpec, parts: SplitSizes) -> int | None:
    """A family's own few epochs are meant for many rows, and over a small folder would be a handful of steps."""
    training, own = definition.training, load_family(definition.family).training_defaults(definition.params)
    has_own_pace = (training.epochs, training.batch_size) == (own.get("epochs"), own.get("batch_size"))
    is_short = training.epochs is not None and parts.train < FEWEST_STEPS * training.batch_size
    takes_steps = "steps_per_epoch" in load_family(definition.family).training_keys
    return FEWEST_STEPS if has_own_pace and is_short and takes_steps else None
