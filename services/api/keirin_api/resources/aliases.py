"""/v1/aliases"""

from contextlib import suppress
from typing import Any

from marshmallow import Schema, fields
from sqlalchemy.exc import IntegrityError

from keirin.checks import StrictSchema, described, plain_text, text
from keirin.errors import ConflictError, InputError, NotFoundError, quoted
from keirin.model.names import ALIAS_RULE, is_alias
from keirin.statuses import ENDED_JOB
from keirin.store import aliases
from keirin.store.database import Transaction
from keirin.store.tables import AliasRow, JobRow, ModelRow
from keirin_api.context import current_owner, current_store, owned
from keirin_api.paging import NamePageQuerySchema, page, page_schema
from keirin_api.parsing import Blueprint
from keirin_api.records import moment
from keirin_api.resources.models import ready_bundle

blueprint = Blueprint("aliases", __name__, url_prefix="/v1/aliases")


class AliasTargetSchema(StrictSchema):
    model = text(required=True, validate=plain_text, doc="A model's id, or another alias.")


class MoveSchema(Schema):
    """One move of an alias."""

    model = fields.String()
    at = fields.DateTime()
    rollback = fields.Boolean()


class AliasSchema(Schema):
    """A stable name for a model."""

    name = fields.String()
    model = fields.String()
    previous = fields.String(allow_none=True, metadata=described("The model that a rollback returns to."))
    history = fields.List(fields.Nested(MoveSchema), metadata=described("Newest first."))


@blueprint.get("")
@blueprint.arguments(NamePageQuerySchema, location="query")
@blueprint.response(200, page_schema(AliasSchema))
def list_aliases(query: dict[str, Any]) -> Any:
    """List aliases, by name."""
    with current_store().read() as tx:
        rows = [row for row in aliases.of_owner(tx, current_owner()) if row.name > query.get("cursor", "")]
        return page(rows, query["limit"], view=lambda row: _record(tx, row), key=lambda row: row.name)


@blueprint.get("/<string:name>")
@blueprint.response(200, AliasSchema)
def get_alias(name: str) -> Any:
    """Show an alias and its history."""
    with current_store().read() as tx:
        return _record(tx, _existing(tx, name))


@blueprint.put("/<string:name>")
@blueprint.arguments(AliasTargetSchema)
@blueprint.response(200, AliasSchema)
def set_alias(given: dict[str, Any], name: str) -> Any:
    """Make an alias, or move it. Predictions under way end on the model that they began with."""
    if not is_alias(name):
        raise InputError(f"{quoted(name)} cannot be an alias. {ALIAS_RULE}")
    with suppress(IntegrityError):  # another request has just made it, so now it is there to be moved
        return _set(name, given["model"])
    return _set(name, given["model"])


@blueprint.post("/<string:name>/rollback")
@blueprint.response(200, AliasSchema)
def roll_back(name: str) -> Any:
    """Undo the latest move that still stands."""
    with current_store().write() as tx:
        alias = _existing(tx, name, lock=True)
        if (previous := aliases.previous(aliases.history(tx, alias))) is None:
            raise ConflictError(f"Alias {quoted(name)} has no earlier model to go back to.")
        try:
            model = owned(tx, ModelRow, previous, lock=True)
        except NotFoundError:
            raise ConflictError(f"Alias {quoted(name)} cannot go back to model {previous}, which is deleted.") from None
        aliases.move(tx, alias, model, is_rollback=True)
        return _record(tx, alias)


@blueprint.delete("/<string:name>")
@blueprint.response(204)
def delete_alias(name: str) -> None:
    """Delete an alias and its history. Its model stays."""
    with current_store().write() as tx:
        tx.delete(_existing(tx, name, lock=True))


def _set(name: str, target: str) -> dict[str, Any]:
    with current_store().write() as tx:
        alias = aliases.find(tx, current_owner(), name, lock=True)
        ready_bundle(model := owned(tx, ModelRow, target, lock=True, field="model"))
        job = tx.get(JobRow, model.job_id) if model.job_id else None
        if job and job.model_id == model.id and job.status not in ENDED_JOB:  # were it cancelled, the model would go
            raise ConflictError(f"Model {model.id} is the winner of job {job.id}, which has not ended. Wait for it.")
        if alias is None:
            alias = aliases.create(tx, name, model)
        elif alias.model_id != model.id:
            aliases.move(tx, alias, model)
        return _record(tx, alias)


def _existing(tx: Transaction, name: str, *, lock: bool = False) -> AliasRow:
    if (alias := aliases.find(tx, current_owner(), name, lock=lock)) is None:
        raise NotFoundError(f"There is no alias {quoted(name)}.")
    return alias


def _record(tx: Transaction, alias: AliasRow) -> dict[str, Any]:
    moves = aliases.history(tx, alias)
    history = [{"model": move.model_id, "at": moment(move.created_at), "rollback": move.is_rollback} for move in moves]
    return {"name": alias.name, "model": alias.model_id, "previous": aliases.previous(moves), "history": history[::-1]}
