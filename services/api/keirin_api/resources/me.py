"""/v1/me"""

from typing import Any

from flask import g
from marshmallow import Schema, fields

from keirin.checks import described, text
from keirin.store import tokens, webhooks
from keirin_api.context import current_owner, current_store
from keirin_api.parsing import Blueprint

blueprint = Blueprint("me", __name__, url_prefix="/v1/me")


class MeSchema(Schema):
    """Whose token this is."""

    owner = fields.String()
    scopes = fields.List(fields.String(), metadata=described("All that the token may do, the widest last."))
    webhook_secret = text(allow_none=True, doc="What signs the owner's webhooks. Only a token that may write sees it.")


@blueprint.get("")
@blueprint.response(200, MeSchema)
def get_me() -> Any:
    """Show whose token this is, and what it may do."""
    settings = current_store().settings
    is_told = settings.webhook_key and tokens.WRITE in g.scopes
    secret = webhooks.spelled(webhooks.secret(settings, current_owner())) if is_told else None
    return {"owner": current_owner(), "scopes": g.scopes, "webhook_secret": secret}
