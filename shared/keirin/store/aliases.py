"""Aliases and their history. Whoever moves one locks it first, and then the model that it is to name."""

from collections.abc import Iterable

from sqlalchemy import func, select

from keirin.model.names import is_alias
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import AliasMoveRow, AliasRow, ModelRow


def find(tx: Transaction, owner: str, name: str, *, lock: bool = False) -> AliasRow | None:
    named = select(AliasRow).where(AliasRow.owner == owner, AliasRow.name == name)
    return tx.scalar(named.with_for_update() if lock else named) if is_alias(name) else None


def of_owner(tx: Transaction, owner: str) -> list[AliasRow]:
    """Sorted here, since databases differ in their order of texts."""
    return sorted(tx.scalars(select(AliasRow).where(AliasRow.owner == owner)), key=lambda row: row.name)


def names_of(tx: Transaction, model: ModelRow) -> list[str]:
    return sorted(tx.scalars(select(AliasRow.name).where(AliasRow.model_id == model.id)))


def create(tx: Transaction, name: str, model: ModelRow) -> AliasRow:
    tx.add(alias := AliasRow(id=new_id("alias"), owner=model.owner, name=name, model_id=model.id))
    tx.flush()
    move(tx, alias, model)
    return alias


def move(tx: Transaction, alias: AliasRow, model: ModelRow, *, is_rollback: bool = False) -> None:
    number = tx.scalars(select(func.count()).where(AliasMoveRow.alias_id == alias.id)).one() + 1
    alias.model_id = model.id
    tx.add(
        AliasMoveRow(alias_id=alias.id, number=number, model_id=model.id, is_rollback=is_rollback, created_at=tx.now)
    )


def history(tx: Transaction, alias: AliasRow) -> list[AliasMoveRow]:
    return list(tx.scalars(select(AliasMoveRow).where(AliasMoveRow.alias_id == alias.id).order_by(AliasMoveRow.number)))


def previous(moves: Iterable[AliasMoveRow]) -> str | None:
    """Each rollback undoes one move, so a second goes further back, and never returns to the model that was dropped."""
    standing: list[str] = []
    for one in moves:
        if one.is_rollback:
            standing.pop()
        else:
            standing.append(one.model_id)
    return standing[-2] if len(standing) > 1 else None
