"""API tokens. Only a digest is stored; a token is 256 random bits, so no slow hash is needed."""

import hashlib
import secrets

from sqlalchemy import select

from keirin.errors import InputError, quoted
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import TokenRow

DEFAULT_OWNER = "default"


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def create(tx: Transaction, owner: str = DEFAULT_OWNER) -> str:
    token = f"keirin_{secrets.token_hex(32)}"
    tx.add(TokenRow(id=new_id("tok"), owner=owner, digest=digest(token), created_at=tx.now))
    return token


def owner_of(tx: Transaction, token: str) -> str | None:
    return tx.scalar(select(TokenRow.owner).where(TokenRow.digest == digest(token), TokenRow.revoked_at.is_(None)))


def listed(tx: Transaction) -> list[TokenRow]:
    return list(tx.scalars(select(TokenRow).order_by(TokenRow.id)))


def revoke(tx: Transaction, token_or_id: str) -> str:
    row = tx.scalar(select(TokenRow).where((TokenRow.id == token_or_id) | (TokenRow.digest == digest(token_or_id))))
    if row is None:
        raise InputError(f"There is no token {quoted(token_or_id, longest=30)}. `keirin token list` shows the ids.")
    row.revoked_at = row.revoked_at or tx.now
    return row.id
