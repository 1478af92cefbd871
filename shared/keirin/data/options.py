"""What a user may say about a dataset. The commands, the client, the API and the workers all use this record."""

import codecs
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from keirin.data.profile import KINDS, ColumnKind
from keirin.errors import InputError, quoted, suggest

MOST_FOLDS = 20
FOLDS_BELOW = 4_000
FOLDS_BELOW_FOR_ENSEMBLES = 10_000  # weighing many definitions takes more validation rows than choosing one
FOLDED_LONGER_WITHOUT_REFIT = 5  # times, since the folds then are the model, and do not only serve to choose it
FOLDER = "folder"  # what stands for the label's name where folders are the classes
FILE_KINDS = ("images", "audio", "text", "files")
FILE_PARTS = ("train", "validation", "test")
SMALLEST_SIDE, LARGEST_SIDE = 4, 1024

_OF_TABLES = ("label", "drop", "kinds", "weight", "group", "order_by", "encoding")
_OF_FILES = ("read_as", "image_size", "channels")
# Python has these among its text codecs, but no file is saved in them.
_NOT_FOR_FILES = ("charmap", "idna", "punycode", "raw-unicode-escape", "unicode-escape")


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
    encoding: str | None = None  # of the table and its test file. None: detected
    read_as: str | None = None  # one of FILE_KINDS. None: as the files' contents suggest
    image_size: Sequence[int] | None = None  # width and height
    channels: int | None = None  # 1 or 3
    # The dataset that this is made from and, once that is prepared, its images' width, height and channels. Images
    # keep them, so that a model of that dataset can go on with this one.
    parent: str | None = None
    like: Mapping[str, int] | None = None

    @classmethod
    def of(cls, *, drop: Iterable[object] = (), kinds: Mapping[Any, str] | None = None, **given: Any) -> Self:
        """From a Python call, where a column's name may be a number, and None means the default."""
        if not isinstance(kinds or {}, Mapping):
            raise InputError.at("kinds", 'Give a dict of column to kind, such as {"zip": "categorical"}.')
        given = {key: value for key, value in given.items() if value is not None}
        given |= {key: str(given[key]) for key in ("label", "weight", "group", "order_by") if key in given}
        given |= {"image_size": parse_image_size(given["image_size"])} if "image_size" in given else {}
        return cls(
            drop=[drop] if isinstance(drop, str) else sorted(map(str, drop)),
            kinds={str(name): column_kind(kind) for name, kind in (kinds or {}).items()},
            **given,
        )

    def check(self, *, has_test_file: bool) -> None:
        """Refuse what contradicts itself, before any file is read."""
        parse_encoding(self.encoding)
        if self.folds is not None and self.folds not in range(1, MOST_FOLDS + 1):
            raise InputError.at("folds", f"{self.folds!r} is out of range: use a whole number from 1 to {MOST_FOLDS}.")
        if self.group and self.order_by:
            raise InputError.at("order_by", "A split is by group or by time. Leave out --group or --order-by.")
        if self.order_by and (self.folds or 1) > 1:
            raise InputError.at("folds", "A split by time has no folds. Leave out --folds or --order-by.")
        if self.read_as not in (None, *FILE_KINDS):
            raise InputError.at(
                "read_as", f"{quoted(self.read_as)} is not a choice. Choose images, audio, text or files."
            )
        if self.channels not in (None, 1, 3):
            raise InputError.at("channels", f"{self.channels!r} is not a choice. Give 1 for grey or 3 for colour.")
        if self.no_test and has_test_file:
            raise InputError.at("no_test", "There is a test file. Leave out --test or --no-test.")

    def check_kind(self, kind: str, source: str) -> None:
        """Refuse what would be ignored for data of this kind."""
        foreign = {"table": _OF_FILES, "images": _OF_TABLES}.get(kind, (*_OF_TABLES, "image_size", "channels"))
        what = (
            "a table"
            if kind == "table"
            else f"a set of {kind.replace('audio', 'sounds')}, whose folders are the classes"
        )
        for key in foreign:
            if getattr(self, key) and (key, getattr(self, key)) != ("label", FOLDER):
                name = key.removesuffix("s") if key == "kinds" else key
                raise InputError.at(name, f"{source} is {what}. Leave out --{name.replace('_', '-')}.")

    def to_json(self) -> dict[str, Any]:
        """`encoding` is left out unless it is set, since an interrupted fit is found by the hash of this record."""
        record = {**asdict(self), "drop": list(self.drop)}
        return {key: value for key, value in record.items() if key != "encoding" or value}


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


def parse_encoding(given: object) -> str | None:
    """Python's own name for an encoding of text, such as cp1250 for "Windows-1250"."""
    if given is None or given == "":
        return None
    with suppress(LookupError, ValueError):
        "".encode(name := codecs.lookup(str(given)).name)  # refuses codecs that are not of text, such as base64
        if name not in _NOT_FOR_FILES:
            return name
    advice = "Give a name such as utf-8, cp1252, cp1250, mac-roman or shift-jis."
    raise InputError.at("encoding", f"{quoted(given)} is not a text encoding. {advice}")


def parse_image_size(given: object) -> list[int]:
    """The width and height in 64, "64", "64x48" or (64, 48)."""
    text = "x".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    match = re.fullmatch(r"\s*(\d{1,9})(?:\s*[xX×,]\s*(\d{1,9}))?\s*", text)
    sides = [int(match[1]), int(match[2] or match[1])] if match else [0]
    if not all(SMALLEST_SIDE <= side <= LARGEST_SIDE for side in sides):
        advice = f"Write it like 64 or 64x48, with sides from {SMALLEST_SIDE} to {LARGEST_SIDE:,}."
        raise InputError.at("image_size", f"{quoted(text)} is not a size. {advice}")
    return sides
