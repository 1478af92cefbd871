"""Finds a table in a folder or an archive, among the images and sounds that its cells name."""

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from keirin.data.cells.column_names import match_names
from keirin.data.cells.table import Table
from keirin.data.files.decoding import blocks
from keirin.data.files.labelling.skipping import some
from keirin.data.files.listing import names
from keirin.data.files.listing.catalogue import Catalogue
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


def training_table(catalogue: Catalogue, options: DatasetOptions) -> Found | None:
    """None if the folders are the classes, as they are beside a mere list of their files, unless a label is named."""
    is_asked = options.label not in (None, FOLDER) or any(kind in MEDIA_KINDS for kind in options.kinds.values())
    if options.read_as or len(catalogue.containers) > 1 or not 0 < len(tables := _tables(catalogue)) <= _MOST_TABLES:
        return None
    try:
        table, files = _read(catalogue, tables, "train", None, options.encoding)
    except InputError:
        if is_asked:
            raise
        return None
    kinds = _media_columns(table, options)
    paths = map(catalogue.path, range(len(catalogue)))
    folders = {path.rpartition("/")[0] for path in paths if names.medium_of([path]) and not names.LITTER.search(path)}
    if not (kinds and (is_asked or len(kinds) >= len(folders))):
        return None
    dropped = match_names(list(options.drop), table.names).values()
    table = replace(table, format=table.format | {"media": {}})  # so that later rows may come with files too
    return Found(attach(table, {name: kind for name, kind in kinds.items() if name not in dropped}, files), files)


def read_like(path: Path, like: Profile, *, source: str | None, encoding: str | None, beside: Files | None) -> Table:
    """Rows to test or predict. A table that comes alone finds its files in `beside`, or has them in its cells."""
    kinds = like.media_columns
    if not holds_files(path):
        table = read_table(path, source=source, like=like, encoding=encoding)
        return attach(table, kinds, beside) if beside else table
    with catalogued([Source(path, source or path.name)], DatasetOptions()) as catalogue:
        if not (tables := _tables(catalogue)):
            raise InputError(
                f"{printable(source or path.name)} holds no table. Put one beside the files that it names."
            )
        table, files = _read(catalogue, tables, "test", like, encoding)
        return attach(table, kinds, files)


def _tables(catalogue: Catalogue) -> dict[str, int]:
    """The outermost."""
    paths = ((path, file) for _, start, listed in catalogue.listings() for file, path in enumerate(listed, start))
    found = {p: f for p, f in paths if names.TABLE.search(p) and not (names.LITTER.search(p) or names.NOTES.search(p))}
    models = {path.removesuffix("encoders.json") for path in found if path.endswith("/encoders.json")}
    found = {path: file for path, file in found.items() if not path.startswith(tuple(models))}
    depth = min((path.count("/") for path in found), default=0)
    return {path: file for path, file in found.items() if path.count("/") == depth}


def _read(catalogue: Catalogue, tables: dict[str, int], part: str, like: Profile | None, encoding: str | None) -> Found:
    """Of several tables, that whose name starts with `part`."""
    chosen = [path for path in tables if len(tables) == 1 or path.rpartition("/")[2].lower().startswith(part)]
    holder = printable(catalogue.containers[0].name)
    if len(chosen) != 1:
        raise InputError(f"{holder} holds several tables: {_listed(tables)}. Keep one, or name one {part}.csv.")
    with tempfile.NamedTemporaryFile() as copy:
        try:
            copy.writelines(blocks(catalogue, tables[chosen[0]], lambda: None))
        except UnreadableError as error:
            raise InputError(f"{holder}: {names.shown(chosen[0])} {error}.") from None
        copy.flush()
        table = read_table(Path(copy.name), source=chosen[0], like=like, encoding=encoding)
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
