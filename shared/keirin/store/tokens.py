"""API tokens. Only a digest is stored; a token is 256 random bits, so no slow hash is needed."""

import hashlib
import secrets
from collections.abc import Iterable

from sqlalchemy import select

from keirin.errors import InputError, quoted, suggest
from keirin.settings import Settings
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import TokenRow

DEFAULT_OWNER = "default"
SCOPES = PREDICT, READ, WRITE, CODE = "predict", "read", "write", "code"  # each includes those before it


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def create(tx: Transaction, owner: str = DEFAULT_OWNER, scopes: Iterable[str] = ()) -> str:
    token = f"keirin_{secrets.token_hex(32)}"
    tx.add(TokenRow(id=new_id("tok"), owner=owner, digest=digest(token), created_at=tx.now, scopes=sorted({*scopes})))
    return token


def find(tx: Transaction, token: str) -> TokenRow | None:
    return tx.scalar(select(TokenRow).where(TokenRow.digest == digest(token), TokenRow.revoked_at.is_(None)))


def granted(scopes: Iterable[str]) -> list[str]:
    """With those that they include. A token that was made without any may write."""
    return list(SCOPES[: max(map(SCOPES.index, scopes), default=SCOPES.index(WRITE)) + 1])


def configured_scopes(settings: Settings) -> list[str]:
    scopes = (settings.token_scopes or "").replace(",", " ").split()
    if unknown := [scope for scope in scopes if scope not in SCOPES]:
        raise InputError(f"KEIRIN_TOKEN_SCOPES: there is no scope {quoted(unknown[0])}. {suggest(unknown[0], SCOPES)}")
    return scopes


def listed(tx: Transaction) -> list[TokenRow]:
    return list(tx.scalars(select(TokenRow).order_by(TokenRow.id)))


def revoke(tx: Transaction, token_or_id: str) -> str:
    row = tx.scalar(select(TokenRow).where((TokenRow.id == token_or_id) | (TokenRow.digest == digest(token_or_id))))
    if row is None:
        raise InputError(f"There is no token {quoted(token_or_id, longest=30)}. `keirin token list` shows the ids.")
    row.revoked_at = row.revoked_at or tx.now
    return row.id
