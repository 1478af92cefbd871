"""What a request for predictions, an evaluation or a comparison holds, and what its answer does."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from flask import request
from marshmallow import Schema, ValidationError, fields
from werkzeug.exceptions import RequestEntityTooLarge

from keirin.checks import StrictSchema, described, input_error, plain_text, text, whole
from keirin.data.options import parse_encoding
from keirin.errors import InputError
from keirin.model.manifest import Manifest
from keirin.model.question import Question
from keirin.model.sent_data import NOT_ROWS, most_rows
from keirin_api.parsing import MULTIPART, json_body, packed, parse_json, upload_name, without_rows


class Upload(NamedTuple):
    stream: IO[bytes]
    name: str


def _are_rows(rows: Any) -> None:
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise ValidationError(NOT_ROWS)


class RowsSchema(StrictSchema):
    # Raw, since marshmallow would take longer to walk many rows than the model takes to predict them.
    rows = fields.Raw(
        required=True,
        validate=_are_rows,
        metadata={
            "type": "array",
            "items": {"type": "object"},
            "description": "An object for each row, of column and value. A form has the field `file` in its place, "
            "and perhaps `encoding`.",
        },
    )


class _QuestionSchema(StrictSchema):
    explain = whole(1, strict=False, allow_none=True, doc="How many reasons to give for each row.")
    interval = fields.Float(
        allow_none=True, metadata=described("The share of labels that a regression's `lower` and `upper` are to cover.")
    )
    threshold = fields.Float(allow_none=True, metadata=described("Takes the place of a binary model's own."))
    cells = whole(
        1,
        20,
        strict=False,
        allow_none=True,
        doc="How many of its row's cells each prediction repeats. Those that the model does not read, such as "
        "ids, come first.",
    )


class _RivalSchema(StrictSchema):
    other = fields.String(required=True, validate=plain_text, metadata=described("The second model's id or alias."))


class AskedRowsSchema(RowsSchema, _QuestionSchema):
    pass


class ComparedRowsSchema(RowsSchema, _RivalSchema):
    pass


class ReasonSchema(Schema):
    """A column's share of a prediction."""

    column = fields.String()
    effect = fields.Float()


class PredictionSchema(Schema):
    """The answer for one row or file."""

    file = text(doc="Its name, if the model takes files.")
    prediction = fields.Raw(
        metadata={"type": ["string", "number"], "description": "A class, spelled as in the training file, or a number."}
    )
    probabilities = fields.Dict(
        keys=fields.String(),
        values=fields.Float(),
        allow_none=True,
        metadata=described("Each class's. It is null for a regression."),
    )
    lower = fields.Float(metadata=described("Comes with `interval`."))
    upper = fields.Float(metadata=described("Comes with `interval`."))
    base = fields.Float(metadata=described("What the effects start from. It comes with `explain`."))
    reasons = fields.List(
        fields.Nested(ReasonSchema), metadata=described("They come with `explain`, the largest first.")
    )
    cells = fields.Dict(
        keys=fields.String(),
        values=fields.String(),
        metadata=described("They come with `cells`, each cut at 1,000 characters."),
    )


class _AnswerSchema(Schema):
    warnings = fields.List(
        fields.String(), metadata=described("What was guessed or left out, and which columns have drifted.")
    )


class PredictionsSchema(_AnswerSchema):
    predictions = fields.List(
        fields.Nested(PredictionSchema), metadata=described("One for each row or file, in order.")
    )


class EvaluationSchema(_AnswerSchema):
    rows = fields.Integer(metadata=described("How many were scored."))
    unlabelled = fields.Integer(metadata=described("How many were left out for having no label."))
    unseen = fields.Integer(
        metadata=described("How many are of a class that the model does not know. They count as mistakes.")
    )
    metrics = fields.Dict(keys=fields.String(), values=fields.Float())


class ComparisonSchema(_AnswerSchema):
    rows = fields.Integer(metadata=described("How many were scored."))
    metric = text(doc="What the verdict goes by.")
    better = fields.String(allow_none=True, metadata={"enum": ["first", "second", None]})
    verdict = fields.String()
    metrics = fields.Dict(
        keys=fields.String(),
        values=fields.Dict(),
        metadata=described(
            "For each: the `first` and `second` scores, their `difference`, its `low` and `high`, and which "
            "is `better`."
        ),
    )


_BODIES = {"predict": AskedRowsSchema(), "evaluate": RowsSchema(), "compare": ComparedRowsSchema()}
_FORMS = {"predict": _QuestionSchema(), "evaluate": StrictSchema(), "compare": _RivalSchema()}


def request_body(action: str) -> dict[str, Any]:
    files = {"file": {"type": "array", "items": {"type": "string", "format": "binary"}}}
    texts = {name: {"type": "string"} for name in ("encoding", *_FORMS[action].fields)}
    form = {"type": "object", "required": ["file"], "properties": files | texts}
    content = {"application/json": {"schema": type(_BODIES[action])}, MULTIPART: {"schema": form}}
    return {"required": True, "content": content}


def sent_fields(action: str, manifest: Manifest, *, skips_rows: bool = False) -> dict[str, Any]:
    """Of the JSON body, or of the form beside its files. With `skips_rows`, a body's rows may be left out."""
    if manifest.kind != "table" and not (request.mimetype == MULTIPART and request.files.getlist("file")):
        advice = "Send them as `curl -F file=@one -F file=@two` does."
        raise InputError.at("file", f"This model takes {manifest.kind}. {advice}")
    try:
        if request.mimetype != MULTIPART:
            return dict(_BODIES[action].load((without_rows if skips_rows else parse_json)(json_body())))
        given = _FORMS[action].load({key: request.form[key] for key in _FORMS[action].fields if request.form.get(key)})
    except ValidationError as error:
        raise input_error(error.messages) from None
    return {**given, "encoding": parse_encoding(request.form.get("encoding"))}


def question_of(given: Mapping[str, Any]) -> Question:
    """From those of the keys that ask something."""
    asked = {key: given[key] for key in _FORMS["predict"].fields if key in given}
    try:
        return Question.of(asked and _FORMS["predict"].load(asked))
    except ValidationError as error:
        raise input_error(error.messages) from None


@contextmanager
def sent_upload(manifest: Manifest, given: Mapping[str, Any]) -> Iterator[Upload | None]:
    """The request's table, or all of its files as one archive. None if the rows are among the `given` fields."""
    files = request.files.getlist("file") if request.mimetype == MULTIPART else None
    if files is None:
        if (n_rows := len(given["rows"])) > (most := most_rows(Question.of(given))):
            raise RequestEntityTooLarge(f"rows: {n_rows:,} were sent, and one request takes {most:,}.")
        yield None
    elif manifest.kind != "table":
        with packed(files) as archive:
            yield Upload(archive.stream, upload_name(files[0] if len(files) == 1 else archive))
    elif len(files) == 1:
        yield Upload(files[0].stream, upload_name(files[0]))
    else:
        raise InputError.at("file", "Send one table, as `curl -F file=@rows.csv` does.")
