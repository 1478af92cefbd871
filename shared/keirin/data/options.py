"""What a user may say about a dataset. The commands, the client, the API and the workers all use this record."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from keirin.data.profile import KINDS, ColumnKind
from keirin.errors import InputError, quoted, suggest

MOST_FOLDS = 20
FOLDS_BELOW = 20_000
FOLDS_BELOW_FOR_ENSEMBLES = 50_000  # whoever asks for one would rather have a better model than a quicker


@dataclass(frozen=True, kw_only=True)
class DatasetOptions:
    label: str | None = None
    task: str | None = None
    drop: Sequence[str] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)
    weight: str | None = None
    group: str | None = None
    order_by: str | None = None
    folds: int | None = None
    folds_below: int = FOLDS_BELOW  # rows, for when `folds` is not given
    no_test: bool = False
    seed: int = 0  # of the split

    @classmethod
    def of(cls, *, drop: Iterable[object] = (), kinds: Mapping[Any, str] | None = None, **given: Any) -> Self:
        """From a Python call, where a column's name may be a number, and None means the default."""
        if not isinstance(kinds or {}, Mapping):
            raise InputError.at("kinds", 'Give a dict of column to kind, such as {"zip": "categorical"}.')
        given = {key: value for key, value in given.items() if value is not None}
        given |= {key: str(given[key]) for key in ("label", "weight", "group", "order_by") if key in given}
        return cls(
            drop=[drop] if isinstance(drop, str) else sorted(map(str, drop)),
            kinds={str(name): column_kind(kind) for name, kind in (kinds or {}).items()},
            **given,
        )

    def check(self, *, has_test_file: bool) -> None:
        """Refuse what contradicts itself, before any file is read."""
        if self.folds is not None and self.folds not in range(1, MOST_FOLDS + 1):
            raise InputError.at("folds", f"{self.folds!r} is out of range: use a whole number from 1 to {MOST_FOLDS}.")
        if self.group and self.order_by:
            raise InputError.at("order_by", "A split is by group or by time. Leave out --group or --order-by.")
        if self.order_by and (self.folds or 1) > 1:
            raise InputError.at("folds", "A split by time has no folds. Leave out --folds or --order-by.")
        if self.no_test and has_test_file:
            raise InputError.at("no_test", "There is a test file. Leave out --test or --no-test.")

    def reading(self) -> dict[str, Any]:
        """The arguments of `describe`."""
        return {
            key: value for key, value in asdict(self).items() if key not in ("folds", "folds_below", "no_test", "seed")
        }

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "drop": list(self.drop)}


def column_kind(word: str) -> ColumnKind:
    if word not in KINDS:
        raise InputError.at("kind", f"{quoted(word)} is not a kind of column. {suggest(word, KINDS)}")
    return word


def parse_kinds(pairs: Iterable[str]) -> dict[str, ColumnKind]:
    """Each pair is COL=KIND. A column's name may itself hold an equals sign."""
    kinds = {}
    for pair in pairs:
        name, _, kind = pair.rpartition("=")
        if not name:
            raise InputError.at("kind", f"{quoted(pair)} is not a column and a kind, such as zip=categorical.")
        kinds[name] = column_kind(kind.strip().lower())
    return kinds
