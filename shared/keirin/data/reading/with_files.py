"""Finds a table in a folder or an archive, among the images and sounds that its cells name."""

import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from keirin.data.cells.column_names import match_names
from keirin.data.cells.table import Table
from keirin.data.files.decoding import blocks
from keirin.data.files.labelling.skipping import some
from keirin.data.files.listing import names
from keirin.data.files.listing.catalogue import Catalogue
from keirin.data.files.listing.layout import Layout
from keirin.data.files.listing.sources import Source, holds_files
from keirin.data.files.prepared import catalogued
from keirin.data.options import FOLDER, DatasetOptions
from keirin.data.profile import MEDIA_KINDS, Profile
from keirin.data.reading.attachments import Files, InCatalogue, attach
from keirin.data.reading.formats import read_table
from keirin.errors import InputError, UnreadableError, printable

_MOST_TABLES = 20  # more are the side-cars of a folder of classes
_N_SAMPLED = 500


class Found(NamedTuple):
    table: Table
    files: Files  # where a test file's paths may lead too


class Unread(NamedTuple):
    """The folders are the classes, and any table beside them is passed over."""

    advice: str = ""  # on how to have it read
    is_doubtful: bool = False  # it names the files, and its last column is not their folders

    @contextmanager
    def advising(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{error} {self.advice}".rstrip(), fields=error.fields) from None

    def noted_in(self, profile: Profile) -> Profile:
        warnings = [f"The folders are read as the classes. {self.advice}"] if self.is_doubtful else []
        return replace(profile, warnings=(*warnings, *profile.warnings))


def training_table(catalogue: Catalogue, options: DatasetOptions) -> Found | Unread:
    """Folders of classes count for more than a table that lists their files, unless a label is named."""
    is_asked = options.label not in (None, FOLDER) or any(kind in MEDIA_KINDS for kind in options.kinds.values())
    if options.read_as or len(catalogue.containers) > 1 or not 0 < len(tables := _tables(catalogue)) <= _MOST_TABLES:
        return Unread()
    try:
        table, files = _read(catalogue, tables, "train", None, options.encoding)
    except InputError as error:
        if is_asked:
            raise
        return Unread(f"No table beside the files can be read either: {error}" if any(_media_paths(catalogue)) else "")
    kinds = _media_columns(table, options)
    if not (kinds and (is_asked or len(kinds) >= _n_classes(catalogue))):
        return _unread(catalogue, table, kinds)
    dropped = match_names(list(options.drop), table.names).values()
    table = replace(table, format=table.format | {"media": {}})  # so that later rows may come with files too
    return Found(attach(table, {name: kind for name, kind in kinds.items() if name not in dropped}, files), files)


def _media_paths(catalogue: Catalogue) -> Iterator[str]:
    paths = map(catalogue.path, range(len(catalogue)))
    return (path for path in paths if names.medium_of([path]) and not names.LITTER.search(path))


def _n_classes(catalogue: Catalogue) -> int:
    """That the folders of images and sounds would make. Those called train and test make none."""
    folders = Counter(path.rpartition("/")[0] for path in _media_paths(catalogue) if path.count("/") < names.DEEPEST)
    return len({found[1] for found in map(Layout(folders, set(), of_media=True).find, folders) if found})


def _unread(catalogue: Catalogue, table: Table, kinds: Collection[str]) -> Unread:
    if len(table.names) < 2 or not any(_media_paths(catalogue)):
        return Unread()
    how = "--label COL" if kinds else "--label COL and, for the column that names the files, --kind COL=image or audio"
    sample = table.sample(_N_SAMPLED)
    paths, lasts = (sample.text(name) for name in (next(iter(kinds), table.names[0]), table.names[-1]))
    folders = [path.replace("\\", "/").rpartition("/")[0] for path in paths]
    differs = len(set(zip(folders, lasts, strict=True))) > len(set(folders)) > 1
    return Unread(f"To learn from {names.shown(table.source)} and its files, pass {how}.", bool(kinds) and differs)


def read_like(path: Path, like: Profile, *, source: str | None, encoding: str | None, beside: Files | None) -> Table:
    """Rows to test or predict. A table that comes alone finds its files in `beside`, or has them in its cells."""
    kinds = like.media_columns
    if not holds_files(path):
        table = read_table(path, source=source, like=like, encoding=encoding)
        return attach(table, kinds, beside, needs_some=True) if beside else table
    with catalogued([Source(path, source or path.name)], DatasetOptions()) as catalogue:
        if not (tables := _tables(catalogue)):
            raise InputError(
                f"{printable(source or path.name)} holds no table. Put one beside the files that it names."
            )
        table, files = _read(catalogue, tables, "test", like, encoding)
        return attach(table, kinds, files, needs_some=True)


def _tables(catalogue: Catalogue) -> dict[str, int]:
    """The outermost. Beside any other, a .txt file is a note."""
    paths = ((path, file) for _, start, listed in catalogue.listings() for file, path in enumerate(listed, start))
    found = {p: f for p, f in paths if names.TABLE.search(p) and not (names.LITTER.search(p) or names.NOTES.search(p))}
    models = {path.removesuffix("encoders.json") for path in found if path.endswith("/encoders.json")}
    found = {path: file for path, file in found.items() if not path.startswith(tuple(models))}
    depth = min((path.count("/") for path in found), default=0)
    found = {path: file for path, file in found.items() if path.count("/") == depth}
    return {path: file for path, file in found.items() if not path.lower().endswith(".txt")} or found


def _read(catalogue: Catalogue, tables: dict[str, int], part: str, like: Profile | None, encoding: str | None) -> Found:
    """Of several tables, that whose name starts with `part`."""
    chosen = [path for path in tables if len(tables) == 1 or path.rpartition("/")[2].lower().startswith(part)]
    holder = printable(catalogue.containers[0].name)
    if len(chosen) != 1:
        raise InputError(f"{holder} holds several tables: {_listed(tables)}. Keep one, or name one {part}.csv.")
    with tempfile.TemporaryDirectory() as folder:
        try:
            with (copy := Path(folder, "table")).open("wb") as file:
                file.writelines(blocks(catalogue, tables[chosen[0]], lambda: None))
        except UnreadableError as error:
            raise InputError(f"{holder}: {names.shown(chosen[0])} {error}.") from None
        table = read_table(copy, source=chosen[0], like=like, encoding=encoding)
    if others := [path for path in tables if path != chosen[0]]:
        unread = f"{holder}: only {names.shown(chosen[0])} is read, and not {_listed(others)}."
        table = replace(table, warnings=(unread, *table.warnings))
    return Found(table, InCatalogue(catalogue, chosen[0].rpartition("/")[0]))


def _media_columns(table: Table, options: DatasetOptions) -> dict[str, str]:
    given = {name: options.kinds[asked] for asked, name in match_names(list(options.kinds), table.names).items()}
    others = [options.label or table.names[-1], *filter(None, (options.group, options.weight))]
    sample, left_out = table.sample(_N_SAMPLED), match_names(others, table.names).values()
    kinds = {
        name: given.get(name) or names.medium_of(sample.text(name)) for name in table.names if name not in left_out
    }
    return {name: kind for name, kind in kinds.items() if kind and kind in MEDIA_KINDS}


def _listed(paths: Iterable[str]) -> str:
    listed = list(paths)
    return some(map(names.shown, listed[:5]), len(listed))
