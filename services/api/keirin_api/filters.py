"""What narrows the lists of jobs, datasets and models, as conditions in SQL."""

from collections.abc import Iterator, Mapping
from typing import Any

from marshmallow import ValidationError, fields, validate, validates
from sqlalchemy import JSON, ColumnElement, SQLColumnExpression, Text, case, cast, false, func, or_, select
from sqlalchemy.orm import aliased

from keirin.checks import choice, described, plain_text, text
from keirin.statuses import JobStatus
from keirin.store.tables import AliasRow, DatasetRow, JobRow, ModelRow, TagRow
from keirin_api.context import current_owner
from keirin_api.paging import PageQuerySchema

Condition = ColumnElement[bool]

_MOST_WORDS = 10


def _text(doc: str) -> fields.String:
    return text(validate=plain_text, doc=doc)


class SearchQuerySchema(PageQuerySchema):
    q = text(
        doc="Words that must all be found, in any case, in a name, a tag, an alias, the label or the start of an id."
    )

    @validates("q")
    def _few_words(self, text: str, **_: Any) -> None:
        if text:
            plain_text(text)
        if len(text.split()) > _MOST_WORDS:
            raise ValidationError(f"A search takes {_MOST_WORDS} words at most.")


class JobQuerySchema(SearchQuerySchema):
    status = fields.List(choice(map(str, JobStatus)), metadata=described("Repeat it for any of several."))
    tag = fields.List(
        _text("A job must have all of them."),
        validate=validate.Length(max=32),
        metadata=described("Repeat it for all of several."),
    )
    label = _text("The column that the job, or one of its parts, predicts.")
    parent = _text("A job's id, or `none` for the jobs that are no part of another.")


def of_jobs(query: Mapping[str, Any]) -> Iterator[Condition]:
    if query.get("status"):
        yield JobRow.status.in_(query["status"])
    for tag in query.get("tag", ()):
        yield _tagged(TagRow.tag == tag)
    if "label" in query:
        yield _or_a_part(JobRow.label == query["label"])
    if "parent" in query:
        yield JobRow.parent_id == (None if query["parent"] == "none" else query["parent"])
    # A spec may be long, and only that of a job without a dataset names a function.
    function = case((JobRow.dataset_id.is_(None), _text_at(JobRow.spec, "code", "function")))
    for word in _words(query):
        of_data = select(DatasetRow).where(DatasetRow.id == JobRow.dataset_id, _names_dataset(word)).exists()
        found = _holds(word, JobRow.name, JobRow.label, function) | _tagged(_holds(word, TagRow.tag)) | of_data
        yield _starts(JobRow.id, word) | _or_a_part(found)


def of_datasets(query: Mapping[str, Any]) -> Iterator[Condition]:
    for word in _words(query):
        yield _names_dataset(word) | _holds(word, _text_at(DatasetRow.profile, "label"))


def of_models(query: Mapping[str, Any]) -> Iterator[Condition]:
    label, data = _text_at(ModelRow.manifest, "label"), _text_at(ModelRow.manifest, "made", "data", "name")
    for word in _words(query):
        is_aliased = select(AliasRow).where(AliasRow.model_id == ModelRow.id, _holds(word, AliasRow.name)).exists()
        yield _starts(ModelRow.id, word) | _holds(word, ModelRow.name, label, data) | is_aliased


def _words(query: Mapping[str, Any]) -> list[str]:
    return str(query.get("q", "")).split()


def _text_at(document: SQLColumnExpression[Any], *path: str) -> ColumnElement[str]:
    """PostgreSQL will not look into JSON that holds a NUL anywhere, as the name of a class may."""
    readable = func.json(func.replace(cast(document, Text), r"\u0000", r"\ufffd"), type_=JSON)
    found: ColumnElement[str] = readable[path].as_string()
    return found


def _holds(word: str, *texts: SQLColumnExpression[Any]) -> Condition:
    return or_(*(text.icontains(word, autoescape=True) for text in texts))


def _starts(row_id: SQLColumnExpression[str], word: str) -> Condition:
    """Only a word with the underscore counts, or "job" would find every job."""
    return row_id.istartswith(word, autoescape=True) if "_" in word else false()


def _names_dataset(word: str) -> Condition:
    return _starts(DatasetRow.id, word) | _holds(word, DatasetRow.name, DatasetRow.title)


def _tagged(condition: Condition) -> Condition:
    return select(TagRow).where(TagRow.job_id == JobRow.id, condition).exists()


def _or_a_part(condition: Condition) -> Condition:
    """The jobs that meet the condition, and those that they are a part of."""
    found = select(JobRow.id, JobRow.parent_id).where(JobRow.owner == current_owner(), condition).cte(recursive=True)
    parent = aliased(JobRow)
    found = found.union(select(parent.id, parent.parent_id).join(found, parent.id == found.c.parent_id))
    return JobRow.id.in_(select(found.c.id))
