"""Checks the parts of a spec that are about searching, limits and evaluators."""

import re
from collections.abc import Mapping
from typing import Any

from marshmallow import ValidationError, fields, post_load

from keirin import limits, registry
from keirin.checks import StrictSchema, choice, number, registered, whole
from keirin.errors import InputError
from keirin.spec.records import Evaluator, FromReport, Search
from keirin.spec.space import SearchSpace
from keirin.spec.training_schema import TrainingSchema

EVALUATING_QUEUE = re.compile(r"evaluate-[a-z0-9][a-z0-9-]{0,40}")

_OF_A_ROW = {"name": str, "family": str, "params": dict, "training": dict}


def _report(doc: str) -> fields.Raw:
    def check(given: Any) -> None:
        def is_row(row: Any) -> bool:
            return isinstance(row, dict) and all(isinstance(row.get(key), kind) for key, kind in _OF_A_ROW.items())

        is_rows = isinstance(given, list) and 0 < len(given) <= limits.DEFINITIONS and all(map(is_row, given))
        if not is_rows and not (isinstance(given, str) and given.isprintable()):
            raise ValidationError(
                "Expected a job's id, or its definitions, best first: name, family, params and training."
            )

    return fields.Raw(validate=check, allow_none=True, metadata={"description": doc, "type": ["string", "array"]})


class SearchSchema(StrictSchema):
    algorithm = fields.String(validate=registered(registry.samplers))
    family = fields.String(validate=registered(registry.families), allow_none=True)
    space = fields.Dict(keys=fields.String(), allow_none=True)
    count = whole(0, limits.DEFINITIONS, allow_none=True, doc="How many definitions race.")
    batch = whole(1, limits.DEFINITIONS, doc="The size of a generation.")
    interval = whole(1, limits.EPOCHS, doc="pbt: the epochs between two rounds of copying.")
    filter = fields.String(validate=registered(registry.scores), allow_none=True)
    candidates = whole(1, limits.CANDIDATES, allow_none=True, doc="How many the filter scores.")
    affinity = _report("An earlier job, from which to learn what is likely to lose.")

    @post_load
    def _make(self, given: dict[str, Any], **_: Any) -> Search:
        if given.get("filter"):
            given.setdefault("algorithm", "evolution")
        search = Search(**given)
        if search.candidates and not search.filter:
            raise ValidationError("Applies to a `filter`, such as synflow.", "candidates")
        if search.interval != Search.interval and search.algorithm != "pbt":
            raise ValidationError(f"Applies to pbt, not to {search.algorithm}.", "interval")
        if search.candidates and search.count and search.count > search.candidates:
            raise ValidationError(f"{search.count} is above candidates, {search.candidates}.", "count")
        if search.family is not None and search.space is not None:
            try:
                SearchSpace(search.space, search.family)
            except InputError as error:
                raise ValidationError(
                    {key.removeprefix("search."): [text] for key, text in error.fields.items()}
                ) from None
        return search


class FromReportSchema(StrictSchema):
    report = _report("Left out: that of the stage before.")
    top = whole(1, limits.DEFINITIONS, doc="How many of its best definitions train anew.")
    training = fields.Dict(keys=fields.String(), metadata={"description": "Laid over their own settings."})

    @post_load
    def _make(self, given: dict[str, Any], **_: Any) -> FromReport:
        known = TrainingSchema().fields
        problems: dict[str, Any] = {}
        for key, value in given.get("training", {}).items():
            try:
                known[key].deserialize(value) if key in known else TrainingSchema().load({key: value})
            except ValidationError as error:
                problems |= error.messages if isinstance(error.messages, Mapping) else {key: error.messages}
        if problems:
            raise ValidationError({"training": problems})
        return FromReport(**given)


class LimitsSchema(StrictSchema):
    parameters = whole(1, 2**53, doc="Of one net.")
    size = whole(1, 2**53, doc="Bytes of weights in the model.")
    flops = whole(1, 2**53, doc="For the model to predict one row.")
    latency = number(
        above=0, doc="Milliseconds for the model to predict one row, on one thread of a train worker's CPU."
    )


def _queue(name: str) -> None:
    if name != "train" and not EVALUATING_QUEUE.fullmatch(name):
        raise ValidationError("Give train, or a name like evaluate-jetson, in small letters, digits and dashes.")


class EvaluatorSchema(StrictSchema):
    runtime = choice(["torch", "onnxruntime"])
    queue = fields.String(validate=_queue, metadata={"description": "Whose workers measure."})
    wait = number(above=0, most=1e9, doc="Seconds after which a queue that nobody serves counts as a failure.")

    @post_load
    def _make(self, given: dict[str, Any], **_: Any) -> Evaluator:
        return Evaluator(**given)
