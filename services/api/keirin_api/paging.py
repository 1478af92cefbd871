"""Lists, paged by a cursor: the last key of the page before."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from marshmallow import Schema, fields, validate
from sqlalchemy import ColumnElement, select

from keirin.checks import StrictSchema, plain_text, text, whole
from keirin.store import ids
from keirin.store.database import Transaction
from keirin.store.tables import OwnedRow
from keirin_api.context import current_owner

R = TypeVar("R")
O = TypeVar("O", bound=OwnedRow)  # noqa: E741

BAD_CURSOR = "Not a cursor. Pass the `next` of the page before."


class PageQuerySchema(StrictSchema):
    cursor = text(validate=validate.Regexp(rf"{ids.PATTERN}\Z", error=BAD_CURSOR), doc="The `next` of the page before.")
    limit = whole(1, 1000, strict=False, load_default=100, doc="The size of a page.")


class NamePageQuerySchema(PageQuerySchema):
    cursor = fields.String(validate=plain_text)


def page_schema(item: type[Schema]) -> type[Schema]:
    page: dict[str, fields.Field[Any]] = {
        "items": fields.List(fields.Nested(item)),
        "next": fields.String(allow_none=True),
    }
    return Schema.from_dict(page, name=item.__name__.removesuffix("Schema") + "Page")


def page(rows: Sequence[R], limit: int, *, view: Callable[[R], Any], key: Callable[[R], object]) -> dict[str, Any]:
    """`rows` holds one more than `limit` if there is a next page."""
    shown = rows[:limit]
    return {"items": [view(row) for row in shown], "next": str(key(shown[-1])) if len(rows) > limit else None}


def newest_first(
    tx: Transaction, kind: type[O], query: Mapping[str, Any], view: Callable[[O], Any], *conditions: ColumnElement[bool]
) -> dict[str, Any]:
    matching = select(kind).where(kind.owner == current_owner(), *conditions)
    rows = matching.order_by(kind.id.desc()).limit(query["limit"] + 1)
    if "cursor" in query:
        rows = rows.where(kind.id < query["cursor"])
    return page(tx.scalars(rows).all(), query["limit"], view=view, key=lambda row: row.id)
