"""keirin predict and evaluate"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from keirin.data.files.listing.sources import Source
from keirin.data.profile import Profile
from keirin.data.uploads import as_file_or_folder
from keirin.errors import InputError, warn_of
from keirin.model.bundle import Bundle
from keirin.model.folder import is_model_id
from keirin_cli import options, texts
from keirin_cli.csv_output import write_csv

if TYPE_CHECKING:
    from keirin.data.cells.table import Table
    from keirin.data.files.batches import FileBatch
    from keirin.model.predictor import Predictor


@click.command()
@click.argument("model")
@click.argument("data")
@click.option("--out", metavar="FILE", help="Where to write the CSV.  [default: standard output]")
@click.option("--keep", metavar="COL", multiple=True, help="A column to copy to the output. May be repeated.")
@options.encoding
@options.server
def predict(
    model: str, data: str, out: str | None, keep: tuple[str, ...], server: str | None, encoding: str | None
) -> None:
    """Predict for each row or file of DATA, as CSV.

    MODEL is a folder, which needs no server, or the id of a model on one. For a model of images or files, DATA is
    a file, a folder or an archive.
    """
    if out and Path(out).resolve() == Path(data).resolve():
        raise InputError(f"{out}: --out would overwrite the data. Choose another file.")
    ask = partial(_ask_server, server) if is_model_id(model) else _ask_folder
    asked = ask(model, data, keep, encoding)
    write_csv(out, [*asked.first, "prediction", *(f"probability_{name}" for name in asked.classes)], asked.rows)


@click.command()
@click.argument("model")
@click.argument("data")
@options.encoding
@options.server
@options.as_json
def evaluate(model: str, data: str, encoding: str | None, server: str | None, as_json: bool) -> None:
    """Score MODEL, a folder or an id, on labelled DATA."""
    if is_model_id(model):
        from keirin.sdk.client import Client

        scores = Client(server).evaluate(model, data, encoding=encoding)
    elif (predictor := _open(model)).profile.kind == "table":
        scores = predictor.evaluate(_rows_for(predictor, data, encoding))
    else:
        scores = predictor.evaluation(*predictor.scored_files(_files_for(predictor, data, labelled=True)))
    if as_json:
        click.echo(texts.as_json(scores))
        return
    notes = [f"Scored {texts.counted(scores['rows'], 'row')}."]
    notes += [f"Left out, for having no label: {scores['unlabelled']:,}."] if scores["unlabelled"] else []
    notes += [f"Of a class unseen in training, and so wrong: {scores['unseen']:,}."] if scores["unseen"] else []
    click.echo(" ".join(notes), err=True)
    click.echo("\n".join(texts.columns([[name, texts.figure(value)] for name, value in scores["metrics"].items()])))


class _Answers(NamedTuple):
    classes: Sequence[str]
    first: Sequence[str]  # the names of the columns that come before the prediction
    rows: Iterable[Sequence[Any]]  # their cells, the prediction and the probabilities


def _open(model: str) -> "Predictor":
    bundle = Bundle.read(Path(model))  # first, so that a wrong path is refused before torch is loaded
    from keirin.model.predictor import Predictor

    return Predictor(bundle)


def _read_rows(path: Path, source: str, encoding: str | None, *, like: Profile) -> "Table":
    from keirin.data.reading import read_table  # slow to import, and a server reads the rows itself

    return read_table(path, source=source, like=like, encoding=encoding)


def _rows_for(predictor: "Predictor", data: str, encoding: str | None) -> "Table":
    with as_file_or_folder(data) as path:
        table = _read_rows(path, data, encoding, like=predictor.profile)
    warn_of(predictor.warnings(table), stacklevel=1)
    return table


def _files_for(predictor: "Predictor", data: str, *, labelled: bool) -> Iterator["FileBatch"]:
    from keirin.data.files.batches import FileReader

    with as_file_or_folder(data) as path:
        reader = FileReader([Source(path, data)], predictor.profile, labelled=labelled)
        yield from reader
    warn_of(reader.warnings, stacklevel=1)


def _ask_folder(model: str, data: str, keep: Sequence[str], encoding: str | None) -> _Answers:
    predictor = _open(model)
    if predictor.profile.kind != "table":
        return _for_files(
            predictor.classes, keep, lambda: predictor.answers_for_files(_files_for(predictor, data, labelled=False))
        )
    table = _rows_for(predictor, data, encoding)
    blocks, kept = predictor.stream(table), [table.find(name) for name in keep]
    rows = (zip(*map(block.text, kept), *predictor.columns(predicted), strict=True) for block, predicted in blocks)
    return _Answers(predictor.classes, keep, chain.from_iterable(rows))


def _ask_server(server: str | None, model: str, data: str, keep: Sequence[str], encoding: str | None) -> _Answers:
    from keirin.sdk.client import Client

    client = Client(server)
    record = client._model(model)
    if record.get("kind", "table") != "table":
        return _for_files(record["classes"], keep, lambda: client.predict(record, data))
    with as_file_or_folder(data) as path:
        # Kept columns must be found as the worker finds them, which takes the training file's profile.
        table = _read_rows(path, data, encoding, like=client._bundle(record).profile()) if keep else None
        answers = client.predict(record, path, encoding=encoding)
    classes, kept = record["classes"], [table.text(name) for name in keep] if table is not None else []
    rows = ([*cells, *_cells(answer, classes)] for answer, *cells in zip(answers, *kept, strict=True))
    return _Answers(classes, keep, rows)


def _for_files(classes: Sequence[str], keep: Sequence[str], ask: Callable[[], Iterable[dict[str, Any]]]) -> _Answers:
    if keep:
        raise InputError("--keep copies a table's columns, and this model takes files. Their names come first anyway.")
    answers = iter(ask())
    first = next(answers)  # so that what cannot be read is refused before --out is touched
    rows = ([_as_text(answer["file"]), *_cells(answer, classes)] for answer in chain([first], answers))
    return _Answers(classes, ["file"], rows)


def _cells(answer: dict[str, Any], classes: Sequence[str]) -> list[Any]:
    return [answer["prediction"], *(answer["probabilities"][name] for name in classes)]


def _as_text(name: str) -> str:
    """The same path, in a form that a spreadsheet does not run as a formula."""
    return f"./{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
