"""keirin inspect"""

from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import click

from keirin.data.files.listing.sources import Source, holds_files
from keirin.data.files.prepared import catalogued, describe_files
from keirin.data.options import DatasetOptions, parse_kinds
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.data.reading.with_files import Found, training_table
from keirin.data.uploads import as_file_or_folder
from keirin.errors import printable
from keirin.model.bundle import Bundle
from keirin.model.folder import own_files
from keirin_cli import options, summary, texts


@click.command()
@click.argument("data")
@options.label
@options.task
@options.drop
@options.kind
@options.weight
@options.group
@options.order_by
@options.encoding
@options.read_as
@options.image_size
@options.channels
@options.as_json
def inspect(data: str, kinds: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Show how DATA is read, without training.

    Given a model's folder, it says when and from what that was made, and how it scored.
    """
    if own_files(Path(data), "model"):
        manifest = Bundle.read(Path(data)).manifest.to_json()
        click.echo(texts.as_json(manifest) if as_json else "\n".join(summary.model(manifest)))
        return
    asked = DatasetOptions.of(kinds=parse_kinds(kinds), **given)
    asked.check(has_test_file=False)
    profile = _described(data, asked)
    if as_json:
        click.echo(texts.as_json(profile))
        return
    keys = ("name", "kind", "missing", "role")
    if profile["kind"] == "table":
        details = texts.columns([keys, *([column[key] for key in keys] for column in profile["columns"])])
    else:
        details = texts.columns([("class", profile["kind"]), *profile["classes"].items()]) + texts.skipped(profile)
        details += [f"The same: {', '.join(map(printable, names))}" for names in profile["duplicates"]]
    click.echo("\n".join([*texts.reading(profile, source=data, label_was_given=asked.label is not None), "", *details]))


def _described(data: str, asked: DatasetOptions) -> dict[str, Any]:
    with as_file_or_folder(data) as path:
        if not (holds_files(path) or (asked.read_as and is_zipfile(path))):
            asked.check_kind("table", data)
            return describe(read_table(path, source=data, encoding=asked.encoding), asked).to_json()
        with catalogued(sources := [Source(path, data)], asked) as catalogue:
            if isinstance(found := training_table(catalogue, asked), Found):
                return describe(found.table, asked).to_json()
            with found.advising():
                profile, parts = describe_files(sources, asked, catalogue)
            profile = found.noted_in(profile)
    return profile.to_json() | {"parts": {key: getattr(parts, key) for key in ("train", "validation", "test", "folds")}}
