"""Checks a job spec, as far as that can be done without seeing the dataset."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from marshmallow import ValidationError, fields, post_load, pre_load, validate

from keirin import limits as stated
from keirin import registry
from keirin.checks import StrictSchema, choice, input_error, number, plain_text, registered, whole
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
    policy = fields.String(validate=registered(registry.policies))
    eta = whole(2, 100, doc="halving: one in eta survives each rung.")
    min_epochs = whole(1, stated.EPOCHS, doc="halving: the first rung.")
    max_epochs = whole(1, stated.EPOCHS)
    epochs_per_chunk = whole(1, stated.EPOCHS, allow_none=True, doc="Never changes the result.")
    validate_every = whole(1, stated.EPOCHS, doc="First, last and decision epochs validate too.")
    round_epochs = whole(1, stated.EPOCHS, doc="margin: epochs between decisions.")
    margin = number(least=0, allow_none=True, doc="margin: prune what trails the leader by more.")
    relative_margin = number(least=0, allow_none=True, doc="margin: as a share of the leader's score.")
    stop_at = number(allow_none=True, doc="The first definition to reach this score wins.")
    require_stop_at = fields.Boolean()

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
    return fields.List(_Name(validate=plain_text), validate=validate.Length(max=1000), metadata={"description": doc})


def _known_metric(name: str) -> None:
    registered(registry.metrics)(own_name(name))


class JobSpecSchema(StrictSchema):
    dataset = fields.String(required=True, validate=plain_text)
    metric = fields.String(validate=_known_metric, allow_none=True)
    positive = _Name(validate=plain_text, allow_none=True)
    seed = whole(0, 2**63 - 1)
    definitions = fields.List(
        fields.Nested(DefinitionSchema),
        allow_none=True,
        validate=[
            validate.Length(min=1, error="The list is empty. Add one, or leave the key out for the portfolio."),
            validate.Length(max=stated.DEFINITIONS),
        ],
    )
    families = fields.List(
        fields.String(validate=registered(registry.families)),
        allow_none=True,
        validate=validate.Length(1, 100, error="Name {min} to {max} families, or leave the key out."),
        metadata={"description": "Narrows the portfolio to these."},
    )
    start_from = fields.String(
        validate=plain_text, allow_none=True, metadata={"description": "A model whose weights training starts from."}
    )
    search = fields.Nested(SearchSchema, allow_none=True)
    from_report = fields.Nested(FromReportSchema, allow_none=True)
    limits = fields.Nested(LimitsSchema)
    objectives = fields.List(choice(MEASURES), metadata={"description": "What to keep low, beside the metric."})
    evaluators = fields.List(fields.Nested(EvaluatorSchema), validate=validate.Length(max=8))
    stages = fields.List(fields.Dict(), metadata={"description": "Specs that run one after another."})
    labels = fields.List(fields.String(validate=plain_text), metadata={"description": "Each gets a winner."})
    datasets = fields.List(fields.String(validate=plain_text), metadata={"description": "Further ones, likewise."})
    race = fields.Nested(RaceSchema)
    time = number(above=0, most=1e9, allow_none=True, doc="Seconds until the best so far is packed.")
    ensemble = fields.Boolean(metadata={"description": "Pack a weighted mix of the best definitions."})
    refit = fields.Boolean(metadata={"description": "Train a table's model again on all rows, once it is scored."})
    threshold = _Threshold(
        allow_none=True,
        metadata={"type": ["number", "string"], "description": "0.3, recall=0.8, precision=0.9 or costs=1:5."},
    )
    increasing = _columns("The prediction never falls as one of these columns rises.")
    decreasing = _columns("It never rises as one of these does.")
    tune_threshold = fields.Boolean(allow_none=True, metadata={"description": "Choose classes so as to raise F1."})
    smooth = fields.Boolean(allow_none=True, metadata={"description": "Choose by the Brier score, not the metric."})
    keep = whole(1, stated.DEFINITIONS, doc="How many definitions keep their weights after the race.")
    debug = fields.Boolean(metadata={"description": "Trace nets, and stop each at its first NaN or infinity."})
    threads = whole(1, 256, doc="CPU threads for each chunk. Another count gives other last digits.")
    precision = choice(["fp32", "bf16"], allow_none=True)
    name = _Name(validate=plain_text, allow_none=True)
    tags = fields.List(_Name(validate=plain_text), validate=validate.Length(max=32))
    priority = whole(-1000, 1000, doc="Of your own jobs, the highest goes first.")
    webhook = fields.String(
        validate=validate.Length(1, 2000), allow_none=True, metadata={"description": "A URL to tell when it ends."}
    )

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
            raise ValidationError(f"It narrows the portfolio, which does not race beside {other}.", "families")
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
