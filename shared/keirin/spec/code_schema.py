"""Checks the spec of a job that races a user's own code. It is the job spec without a dataset or families."""

import re
from collections.abc import Mapping
from typing import Any

from marshmallow import ValidationError, fields, post_load, validate

from keirin import limits
from keirin.checks import AnyValue, StrictSchema, described, input_error, plain_text, text
from keirin.errors import quoted
from keirin.plugins.definition import NO_FAMILY, DefinitionSpec, TrainingSpec
from keirin.spec.definition_schema import named, usable_name
from keirin.spec.records import Code, JobSpec, Search
from keirin.spec.schemas import JobSpecSchema, RaceSchema, race_for_search
from keirin.spec.search_schemas import SearchSchema

_OF_ANY_JOB = JobSpecSchema().fields


def _function(text: str) -> None:
    source, _, name = text.rpartition(":")
    is_module = all(map(str.isidentifier, source.split(".")))
    is_file = re.fullmatch(r"[^/].*\.py", source) and ".." not in source.split("/")
    if not (name.isidentifier() and len(name) <= 150 and (is_module or is_file) and text.isprintable()):
        raise ValidationError(f"{quoted(text)} names no function. Write it like train.py:train or my.module:train.")


class CodeDefinitionSchema(StrictSchema):
    """One choice of parameters for your own code."""

    name = text(validate=usable_name, doc="Left out, it is the function's name and the place.")
    params = fields.Dict(
        keys=fields.String(validate=plain_text),
        values=AnyValue(),
        load_default=dict,
        metadata=described("What the function gets as `run.params`."),
    )
    heat = text(
        validate=plain_text, allow_none=True, doc="The policy compares a definition only with others of its heat."
    )

    @post_load
    def _make(self, given: dict[str, Any], **_: Any) -> DefinitionSpec:
        return DefinitionSpec(**{"name": "", **given}, family=NO_FAMILY, training=TrainingSpec())


class _AboveTheSpace(StrictSchema):
    def _advice(self, key: object, known: list[str]) -> str:
        return f"{super()._advice(key, known)} Your own parameters go under search.space."


class CodeSearchSchema(_AboveTheSpace, SearchSchema):
    space = fields.Dict(
        keys=fields.String(),
        required=True,
        metadata=described("What varies. It may have any names, and a space of at most 27 points is tried whole."),
    )

    class Meta:
        exclude = ("family", "filter", "candidates", "affinity")

    @post_load
    def _make(self, given: dict[str, Any], **options: Any) -> Search:
        search: Search = super()._make(given | {"family": NO_FAMILY}, **options)
        return search


class CodeRaceSchema(RaceSchema):
    class Meta:
        exclude = ("validate_every",)


class CodeSpecSchema(_AboveTheSpace):
    """The job spec without a dataset or families."""

    function = text(required=True, validate=_function, doc="Such as `train.py:train`. `keirin tune` supplies it.")
    maximize = text(validate=plain_text, doc="The reported figure that decides the race, if higher is better.")
    minimize = text(validate=plain_text, doc="The reported figure that decides the race, if lower is better.")
    search = fields.Nested(
        CodeSearchSchema,
        allow_none=True,
        metadata=described("As in a job spec, but with no `family`, `filter`, `candidates` or `affinity`."),
    )
    definitions = fields.List(
        fields.Nested(CodeDefinitionSchema),
        allow_none=True,
        validate=validate.Length(max=limits.DEFINITIONS),
        metadata=described(
            "Ones to race beside the search or without it, each with `params`, and perhaps a `name` and a `heat`."
        ),
    )
    race = fields.Nested(CodeRaceSchema, metadata=described("As in a job spec, but with no `validate_every`."))
    time, seed, keep, threads = (_OF_ANY_JOB[key] for key in ("time", "seed", "keep", "threads"))
    name, tags, priority, webhook = (_OF_ANY_JOB[key] for key in ("name", "tags", "priority", "webhook"))

    def _advice(self, key: object, known: list[str]) -> str:
        if key == "metric":
            return "Name the score with `maximize` or `minimize`."
        if key in _OF_ANY_JOB:
            return "It applies to Keirin's own models, and not to your code."
        return super()._advice(key, known)

    @post_load(pass_original=True)
    def _make(self, given: dict[str, Any], original: Mapping[str, Any], **_: Any) -> JobSpec:
        if ("maximize" in given) == ("minimize" in given):
            raise ValidationError("Name the score with either maximize or minimize.")
        if not given.get("definitions") and not (given.get("search") and given["search"].count != 0):
            raise ValidationError("There is nothing to race. Give a `search` with a `space`, or list `definitions`.")
        code = Code(function=given.pop("function"), maximize="maximize" in given)
        given["metric"] = given.pop("maximize" if code.maximize else "minimize")
        given["definitions"] = named(given.get("definitions") or (), code.name) or None
        given["race"] = race_for_search(given, original)
        given["tags"] = tuple(dict.fromkeys(given.get("tags", ())))
        return JobSpec(dataset=None, code=code, **given)


def load_code_spec(given: Mapping[str, Any]) -> JobSpec:
    try:
        spec: JobSpec = CodeSpecSchema().load(given)
    except ValidationError as error:
        raise input_error(error.messages) from None
    return spec
