"""keirin predict, evaluate and inspect"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keirin.errors import InputError, warn_of
from keirin_cli import options, texts

if TYPE_CHECKING:
    from keirin.data.profile import Profile
    from keirin.data.table import Table
    from keirin.model.predictor import Predictor


@click.command()
@click.argument("model")
@click.argument("data")
@click.option("--out", metavar="FILE", help="Where to write the CSV.  [default: standard output]")
@click.option("--keep", metavar="COL", multiple=True, help="A column to copy to the output. May be repeated.")
@options.server
def predict(model: str, data: str, out: str | None, keep: tuple[str, ...], server: str | None) -> None:
    """Predict for each row of DATA, as CSV.

    MODEL is a folder, which needs no server, or the id of a model on one.
    """
    if out and Path(out).resolve() == Path(data).resolve():
        raise InputError(f"{out}: --out would overwrite the data. Choose another file.")
    with _file(data) as path:
        if _is_id(model):
            classes, table, answers = _ask_server(server, model, path, needs_table=bool(keep))
        else:
            predictor = _open(model)
            table = _read(path, data, like=predictor.profile)
            warn_of(predictor.warnings(table), stacklevel=1)
            classes, answers = predictor.classes, predictor.answers(table)
    kept = [table.text(name) for name in keep] if table is not None else []
    header = [*keep, "prediction", *(f"probability_{name}" for name in classes)]
    rows = (
        [*cells, answer["prediction"], *(answer["probabilities"][name] for name in classes)]
        for answer, *cells in zip(answers, *kept, strict=True)
    )
    _write_csv(out, header, rows)


@click.command()
@click.argument("model")
@click.argument("data")
@options.server
@options.as_json
def evaluate(model: str, data: str, server: str | None, as_json: bool) -> None:
    """Score MODEL, a folder or an id, on labelled DATA."""
    with _file(data) as path:
        if _is_id(model):
            from keirin.client import Client

            scores = Client(server).evaluate(model, path)
        else:
            predictor = _open(model)
            table = _read(path, data, like=predictor.profile)
            warn_of(predictor.warnings(table), stacklevel=1)
            scores = predictor.evaluate(table)
    if as_json:
        click.echo(texts.as_json(scores))
        return
    notes = [f"Scored {texts.counted(scores['rows'], 'row')}."]
    notes += [f"Left out, for having no label: {scores['unlabelled']:,}."] if scores["unlabelled"] else []
    notes += [f"Of a class unseen in training, and so wrong: {scores['unseen']:,}."] if scores["unseen"] else []
    click.echo(" ".join(notes), err=True)
    click.echo("\n".join(texts.columns([[name, texts.figure(value)] for name, value in scores["metrics"].items()])))


@click.command()
@click.argument("data")
@options.label
@options.task
@options.drop
@options.kind
@options.weight
@options.group
@options.order_by
@options.as_json
def inspect(data: str, kinds: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Show how DATA is read, without training."""
    from keirin.data.describe import describe
    from keirin.data.options import DatasetOptions, parse_kinds

    asked = DatasetOptions.of(kinds=parse_kinds(kinds), **given)
    asked.check(has_test_file=False)
    with _file(data) as path:
        profile = describe(_read(path, data), **asked.reading()).to_json()
    if as_json:
        click.echo(texts.as_json(profile))
        return
    keys = ("name", "kind", "missing", "role")
    table = texts.columns([keys, *([column[key] for key in keys] for column in profile["columns"])])
    click.echo("\n".join([*texts.reading(profile, source=data, label_was_given=asked.label is not None), "", *table]))


COMMANDS = [predict, evaluate, inspect]


def _is_id(model: str) -> bool:
    return re.fullmatch(r"(mdl|job)_[0-9A-Z]{26}", model) is not None and not Path(model).exists()


@contextmanager
def _file(data: str) -> Iterator[Path]:
    from keirin.uploads import as_file

    with as_file(data) as path:
        yield path


def _read(path: Path, source: str, *, like: "Profile | None" = None) -> "Table":
    from keirin.data.reading import read_table

    return read_table(path, source=source, like=like)


def _open(model: str) -> "Predictor":
    from keirin.model.bundle import Bundle

    bundle = Bundle.read(Path(model))  # first, so that a wrong path is refused before torch is loaded
    from keirin.model.predictor import Predictor

    return Predictor(bundle)


def _ask_server(
    server: str | None, model: str, path: Path, *, needs_table: bool
) -> tuple[list[str], "Table | None", list[dict[str, Any]]]:
    from keirin.client import Client

    client = Client(server)
    model = client._model_id(model)
    # Kept columns must be found as the worker finds them, which takes the training file's profile.
    table = _read(path, str(path), like=client._bundle(model).profile()) if needs_table else None
    answers = client.predict(model, path)
    return client.get(model)["classes"], table, answers


def _write_csv(out: str | None, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    try:
        with click.open_file(out or "-", "wb") as file:
            text = io.TextIOWrapper(file, "utf-8", newline="")
            writer = csv.writer(text, lineterminator="\n")
            writer.writerow(header)
            writer.writerows(rows)
            text.detach().flush()
    except BrokenPipeError:
        raise  # click exits quietly, as `| head` expects
    except OSError as error:
        raise InputError(f"{out or 'Standard output'}: cannot write it: {error.strerror}.") from None
