"""Checks the parts of a spec that are about searching, limits and evaluators."""

import re
from collections.abc import Mapping
from typing import Any

from marshmallow import ValidationError, fields, post_load

from keirin import limits, registry
from keirin.checks import StrictSchema, choice, described, number, registered, text, whole
from keirin.errors import InputError
from keirin.portfolios import DEFAULT_FAMILY
from keirin.spec.records import Evaluator, FromReport, Search
from keirin.spec.space import SearchSpace
from keirin.spec.training_schema import TrainingSchema

EVALUATING_QUEUE = re.compile(r"evaluate-[a-z0-9][a-z0-9-]{0,40}")

_DEFAULT_FAMILIES = ", ".join(f"`{family}` for `{kind}`" for kind, family in DEFAULT_FAMILY.items())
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
    """Has Keirin propose definitions."""

    algorithm = text(
        validate=registered(registry.samplers),
        doc="`tpe`, `random`, `grid`, `bohb`, `evolution`, `pbt`, or a plugin's. With a `filter`, it is "
        "`evolution` unless you name one.",
    )
    family = text(
        validate=registered(registry.families),
        allow_none=True,
        doc=f"Left out, it follows the data: {_DEFAULT_FAMILIES}.",
    )
    space = fields.Dict(
        keys=fields.String(),
        allow_none=True,
        metadata=described(
            "What varies. What it leaves out has its default. Without one, the family's own space is searched."
        ),
    )
    count = whole(
        0,
        limits.DEFINITIONS,
        allow_none=True,
        doc="How many definitions race. Left out, it is 27, or a whole grid, 9 after a filter, one `batch` "
        "under `pbt`, and with `time` as many as fit. 0 searches for none.",
    )
    batch = whole(
        1, limits.DEFINITIONS, doc="The size of a generation, which is the definitions that are proposed together."
    )
    interval = whole(1, limits.EPOCHS, doc="Under `pbt`, the epochs between two rounds of copying.")
    filter = text(
        validate=registered(registry.scores),
        allow_none=True,
        doc="A score for untrained nets, by which only the best are let into the race: `synflow`, `snip`, "
        "`parameters`, or a plugin's.",
    )
    candidates = whole(
        1,
        limits.CANDIDATES,
        allow_none=True,
        doc="How many nets the filter scores. Left out, it is 512, or as many as 15% of `time` allows.",
    )
    affinity = _report(
        "An earlier job, given as for `from_report`, with eight or more ranked definitions of this "
        "family. A random forest learns their ranks, and a proposal that it places in the lower half is "
        "drawn again."
    )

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
    """Trains an earlier job's best definitions anew."""

    report = _report(
        "An ended job's id, or its definitions, best first, each with `name`, `family`, `params` and "
        "`training`. `fit` also takes a `report.csv` or a model's folder. Left out, it is the stage "
        "before."
    )
    top = whole(1, limits.DEFINITIONS, doc="How many of the best train anew.")
    training = fields.Dict(
        keys=fields.String(),
        metadata=described(
            "Settings to lay over theirs. Each family takes those that apply to it. Their `epochs` follow the "
            "new race unless given here."
        ),
    )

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
    """Bounds on each definition, though not on an ensemble of them.

    They are checked before it trains. Trees count as if all their epochs were trained, so their `size` and `latency`
    are estimates.
    """

    parameters = whole(1, 2**53, doc="The weights of one net.")
    size = whole(1, 2**53, doc="The bytes of the weights of all its folds.")
    flops = whole(1, 2**53, doc="The operations in the matrix products and convolutions by which it predicts one row.")
    latency = number(
        above=0, doc="The milliseconds in which it predicts one row, on one thread of a train worker's CPU."
    )


def _queue(name: str) -> None:
    if name != "train" and not EVALUATING_QUEUE.fullmatch(name):
        raise ValidationError("Give train, or a name like evaluate-jetson, in small letters, digits and dashes.")


class EvaluatorSchema(StrictSchema):
    """Measures the score and the latency of the best `keep` definitions and of the Pareto front."""

    runtime = choice(
        ["torch", "onnxruntime"],
        doc="`onnxruntime` needs the `onnx` extra, and a definition that can be exported and has no backbone.",
    )
    queue = text(validate=_queue, doc="Whose workers measure: `train`, or a name such as `evaluate-jetson`.")
    wait = number(above=0, most=1e9, doc="The seconds after which a queue without a worker counts as a failure.")

    @post_load
    def _make(self, given: dict[str, Any], **_: Any) -> Evaluator:
        return Evaluator(**given)
