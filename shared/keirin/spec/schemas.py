"""Checks a job spec, as far as that can be done without seeing the dataset."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from marshmallow import ValidationError, fields, post_load, pre_load, validate

from keirin import limits as stated
from keirin import registry
from keirin.checks import (
    StrictSchema,
    choice,
    described,
    flag,
    input_error,
    number,
    plain_text,
    registered,
    text,
    whole,
)
from keirin.errors import InputError
from keirin.metrics.names import own_name
from keirin.metrics.thresholds import ThresholdRule
from keirin.spec.definition_schema import DefinitionSchema, named, with_defaults
from keirin.spec.records import MEASURES, OF_THE_SCORES, JobSpec, Race
from keirin.spec.search_schemas import EvaluatorSchema, FromReportSchema, LimitsSchema, SearchSchema

# What a stage takes from the spec that lists it, unless it says otherwise. Every other key belongs in a stage.
_INHERITED = (*OF_THE_SCORES, "limits", "race", "ensemble", "refit", "keep", "debug")
_OF_THE_WHOLE = ("dataset", "stages", "labels", "datasets", "name", "tags", "priority", "webhook")
_SETS = ("objectives", "evaluators", "labels", "datasets", "tags", "increasing", "decreasing")


class RaceSchema(StrictSchema):
    """Says which definitions stop early, and when."""

    policy = text(
        validate=registered(registry.policies),
        doc="The rule that stops weak definitions: `halving`, `hyperband`, `asha`, `margin`, `none`, or a plugin's.",
    )
    eta = whole(
        2, 100, doc="Under `halving`, `hyperband` and `asha`, one in `eta` definitions goes on after each comparison."
    )
    min_epochs = whole(
        1,
        stated.EPOCHS,
        doc="Under those three, the epoch of the first comparison. Raise it if your models start slowly.",
    )
    max_epochs = whole(1, stated.EPOCHS, doc="No definition trains longer than this.")
    epochs_per_chunk = whole(
        1,
        stated.EPOCHS,
        allow_none=True,
        doc="The epochs in one task, or fewer if others wait. It never changes the result. Left out, a chunk "
        "takes about a second.",
    )
    validate_every = whole(
        1,
        stated.EPOCHS,
        doc="The epochs between two validations. The first epoch, the last, those at which the policy decides "
        "and those just before a deadline validate too. Only a validated epoch can be a definition's "
        "best.",
    )
    round_epochs = whole(1, stated.EPOCHS, doc="Under `margin`, the epochs between two comparisons.")
    margin = number(
        least=0,
        allow_none=True,
        doc="Under `margin`, how far a definition may trail the leader, in the metric's unit. Left out, it is "
        "0.2 where higher scores are better.",
    )
    relative_margin = number(
        least=0,
        allow_none=True,
        doc="The same, as a share of the leader's score. Left out, it is 0.2 where lower scores are better, "
        "and for your own code.",
    )
    stop_at = number(
        allow_none=True, doc="A validation score that is good enough. The first definition to reach it wins."
    )
    require_stop_at = flag(doc="Fails the job if no definition reaches `stop_at`.")

    @post_load
    def _make(self, given: dict[str, Any], **_: Any) -> Race:
        race = Race(**given)
        if race.min_epochs > race.max_epochs:
            raise ValidationError(f"{race.min_epochs} is above max_epochs, {race.max_epochs}.", "min_epochs")
        if race.margin is not None and race.relative_margin is not None:
            raise ValidationError("Give margin or relative_margin, not both.", "relative_margin")
        if race.require_stop_at and race.stop_at is None:
            raise ValidationError("Needs stop_at.", "require_stop_at")
        return race


class _Name(fields.String):
    """YAML and JSON turn a class or column spelled 1 or true into a number or a boolean."""

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> str:
        return super()._deserialize(str(value) if isinstance(value, int | float) else value, *arguments, **options)


class _Threshold(fields.Raw):
    def _deserialize(self, value: Any, *_: Any, **__: Any) -> float | str:
        try:
            rule = ThresholdRule.parse(value)
        except InputError as error:
            raise ValidationError(error.fields["threshold"]) from None
        return rule.value if rule.kind == "probability" else "".join(value.lower().split())


def _columns(doc: str) -> fields.List:  # type: ignore[type-arg]
    return fields.List(_Name(validate=plain_text), validate=validate.Length(max=1000), metadata=described(doc))


def _known_metric(name: str) -> None:
    registered(registry.metrics)(own_name(name))


class JobSpecSchema(StrictSchema):
    """Says what races, and under which rules."""

    dataset = text(required=True, validate=plain_text, doc="A dataset's id. `keirin fit` supplies it.")
    metric = text(
        validate=_known_metric, allow_none=True, doc="The metric that decides the race. Left out, it follows the task."
    )
    positive = _Name(
        validate=plain_text,
        allow_none=True,
        metadata=described("The positive one of two classes. Left out, it is the rarer."),
    )
    seed = whole(0, 2**63 - 1, doc="Seeds the training and the search. The split has a seed of its own.")
    definitions = fields.List(
        fields.Nested(DefinitionSchema),
        allow_none=True,
        validate=[
            validate.Length(min=1, error="The list is empty. Add one, or leave the key out for Keirin to choose."),
            validate.Length(max=stated.DEFINITIONS),
        ],
        metadata=described("The candidates, in the order that breaks ties. Left out, Keirin chooses them."),
    )
    families = fields.List(
        fields.String(validate=registered(registry.families)),
        allow_none=True,
        validate=validate.Length(1, 100, error="Name {min} to {max} families, or leave the key out."),
        metadata=described(
            "Narrows Keirin's choice of definitions to these families. One that it would not choose races "
            "with its defaults."
        ),
    )
    start_from = text(
        validate=plain_text,
        allow_none=True,
        doc="The id or alias of a model whose weights training starts from. `fit` also takes its folder.",
    )
    search = fields.Nested(
        SearchSchema,
        allow_none=True,
        metadata=described("Has Keirin propose definitions, which race beside any that you list."),
    )
    from_report = fields.Nested(
        FromReportSchema, allow_none=True, metadata=described("Trains an earlier job's best definitions anew.")
    )
    limits = fields.Nested(LimitsSchema, metadata=described("Bounds on each definition's size and speed."))
    objectives = fields.List(
        choice(MEASURES),
        metadata=described("Those of `parameters`, `size`, `flops` and `latency` to keep low, beside the metric."),
    )
    evaluators = fields.List(
        fields.Nested(EvaluatorSchema),
        validate=validate.Length(max=8),
        metadata=described("Measure the best definitions in a runtime, here or on another device."),
    )
    stages = fields.List(fields.Dict(), metadata=described("Specs that run one after another."))
    labels = fields.List(
        fields.String(validate=plain_text),
        metadata=described("Several columns to predict. Each gets a job and a winner of its own."),
    )
    datasets = fields.List(
        fields.String(validate=plain_text), metadata=described("The ids of further datasets to run the same spec on.")
    )
    race = fields.Nested(RaceSchema, metadata=described("Says which definitions stop early, and when."))
    time = number(
        above=0,
        most=1e9,
        allow_none=True,
        doc="A budget in seconds, which Keirin plans to use. `fit` and `tune` also take `90s`, `5m` or `1h30m`.",
    )
    ensemble = flag(doc="Makes the model a weighted mix of the best definitions.")
    refit = flag(doc="Trains a table's model again on all rows, once it has been scored.")
    threshold = _Threshold(
        allow_none=True,
        metadata={
            "type": ["number", "string"],
            "description": "When the positive class is predicted: `0.3`, `recall=0.8`, `precision=0.9` or `costs=1:5`.",
        },
    )
    increasing = _columns("Columns with which the prediction may only rise.")
    decreasing = _columns("Columns with which the prediction may only fall.")
    tune_threshold = flag(
        allow_none=True,
        doc="Predicts the class that serves the metric best, and not the likeliest. Left out, it is on for "
        "imbalanced classes under `f1`, `balanced_accuracy` or `mcc`.",
    )
    smooth = flag(
        allow_none=True,
        doc="Chooses the winner by the Brier score, which is steadier than the metric. Left out, it is on "
        "where Keirin's own choice of definitions races by `accuracy` on fewer than 20,000 validation "
        "rows. It cannot go with `stop_at` or the policy `margin`.",
    )
    keep = whole(
        1,
        stated.DEFINITIONS,
        doc="How many of the best definitions keep their weights, so that they can become models later.",
    )
    debug = flag(doc="Records what happens inside each net, and stops it at its first NaN or infinity.")
    threads = whole(1, 256, doc="The CPU threads for each chunk. Another count can change the last digits.")
    precision = choice(
        ["fp32", "bf16"],
        allow_none=True,
        doc="`bf16` trains nets and computes frozen features under autocast. Left out, it is `bf16` on a GPU "
        "that has it, and for images on such a CPU. Weights and predictions are always `fp32`.",
    )
    name = _Name(
        validate=plain_text, allow_none=True, metadata=described("What a server's lists call the job and its models.")
    )
    tags = fields.List(
        _Name(validate=plain_text),
        validate=validate.Length(max=32),
        metadata=described("Up to 32 texts to find the job by."),
    )
    priority = whole(-1000, 1000, doc="Of your own jobs, that with the highest priority goes first.")
    webhook = text(validate=validate.Length(1, 2000), allow_none=True, doc="A URL that is told when the job has ended.")

    def __init__(self, *, is_later_stage: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self._is_later_stage = is_later_stage

    @pre_load
    def _count_first(self, given: Any, **_: Any) -> Any:
        listed = given.get("definitions") if isinstance(given, Mapping) else None
        if isinstance(listed, list) and len(listed) > stated.DEFINITIONS:
            raise ValidationError(f"{len(listed):,} were sent, and a job takes {stated.DEFINITIONS:,}.", "definitions")
        return given

    @post_load(pass_original=True)
    def _make(self, given: dict[str, Any], original: Mapping[str, Any], **_: Any) -> JobSpec:
        if given.get("families") and (other := next(filter(given.get, ("definitions", "start_from")), None)):
            raise ValidationError(
                f"It narrows Keirin's own choice of definitions, which does not race beside {other}.", "families"
            )
        if given.get("definitions"):
            has_max_epochs = "max_epochs" in original.get("race", {})
            given["definitions"] = named(
                with_defaults(definition, written.get("training", {}), has_max_epochs=has_max_epochs)
                for definition, written in zip(given["definitions"], original["definitions"], strict=True)
            )
        given["race"] = race_for_search(given, original)
        if given.get("threshold") and given.get("tune_threshold"):
            raise ValidationError("Give threshold or tune_threshold, not both.", "threshold")
        given |= {key: tuple(dict.fromkeys(given.get(key, ()))) for key in _SETS}
        given["stages"] = tuple(self._stages(original))
        spec = JobSpec(**given)
        n_jobs = max(len(spec.stages), 1) * max(len(spec.labels), 1) * (len(spec.datasets) + 1)
        if n_jobs > stated.CHILD_JOBS:
            raise ValidationError(
                f"Its stages, labels and datasets make {n_jobs:,} jobs; the limit is {stated.CHILD_JOBS}."
            )
        if spec.from_report and spec.from_report.report is None and not self._is_later_stage:
            raise ValidationError({"from_report": {"report": ["There is no stage before this one, so name a report."]}})
        return spec

    def _stages(self, whole_spec: Mapping[str, Any]) -> Iterator[JobSpec]:
        stages = whole_spec.get("stages", ())
        if stages and (stray := [key for key in whole_spec if key not in (*_INHERITED, *_OF_THE_WHOLE)]):
            raise ValidationError("Beside `stages`, it belongs in one of them.", stray[0])
        inherited = {key: whole_spec[key] for key in (*_INHERITED, "dataset") if key in whole_spec}
        for place, stage in enumerate(stages[: stated.CHILD_JOBS + 1]):
            try:
                if stray := [key for key in stage if key in _OF_THE_WHOLE]:
                    raise ValidationError({stray[0]: ["It belongs beside `stages`, not in one."]})
                yield JobSpecSchema(is_later_stage=place > 0).load({**inherited, **stage})
            except ValidationError as error:
                raise ValidationError({"stages": {place: error.messages}}) from None


def race_for_search(given: Mapping[str, Any], original: Mapping[str, Any]) -> Race:
    """bohb goes with hyperband, unless a policy is named."""
    race: Race = given.get("race", Race())
    is_bohb = (search := given.get("search")) and search.algorithm == "bohb"
    return replace(race, policy="hyperband") if is_bohb and "policy" not in original.get("race", {}) else race


def load_spec(given: Mapping[str, Any]) -> JobSpec:
    try:
        spec: JobSpec = JobSpecSchema().load(given)
    except ValidationError as error:
        raise input_error(error.messages) from None
    return spec
