"""keirin predict, evaluate and compare"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from keirin.data.files.listing.sources import Source
from keirin.data.profile import Profile
from keirin.data.uploads import as_file_or_folder
from keirin.errors import InputError, warn_of
from keirin.model.bundle import Bundle
from keirin.model.csv_cells import as_text
from keirin.model.question import Question, check_comparable
from keirin.sdk.locating import id_on_server
from keirin_cli import options, summary, texts
from keirin_cli.csv_output import spelled, write_csv

if TYPE_CHECKING:
    from keirin.data.cells.table import Table
    from keirin.data.files.batches import FileBatch
    from keirin.model.evaluation import Evaluation
    from keirin.model.predictor import Predictor

Record = dict[str, Any]

_UNSEEN_CLASS = "Of a class unseen in training, and so wrong"


@click.command()
@click.argument("model")
@click.argument("data")
@click.option("--out", metavar="FILE", help="Where to write the CSV.  [default: standard output]")
@click.option("--keep", metavar="COL", multiple=True, help="A column to copy to the output. May be repeated.")
@click.option("--explain", type=int, metavar="N", help="Add the N columns that weigh most in each prediction.")
@click.option("--interval", type=float, metavar="0.8", help="Add a range that holds the true value this often.")
@click.option("--threshold", type=float, metavar="X", help="Choose the positive class above this probability.")
@options.encoding
@options.server
def predict(
    model: str,
    data: str,
    out: str | None,
    keep: tuple[str, ...],
    server: str | None,
    encoding: str | None,
    **given: Any,
) -> None:
    """Predict for each row or file of DATA, as CSV.

    MODEL is a folder or a zip, which needs no server, or the id or alias of a model or job on one. For a model of
    images or files, DATA is a file, a folder or an archive. The output has the kept columns, `prediction`, and
    `probability_CLASS` for each class. Every cell is checked first, so a bad one leaves no output.
    """
    if out and Path(out).resolve() == Path(data).resolve():
        raise InputError(f"{out}: --out would overwrite the data. Choose another file.")
    question, found = Question.of(given), id_on_server(model, server)
    ask = partial(_ask_server, server, found) if found else partial(_ask_folder, model)
    asked = ask(data, keep, encoding, question)
    header = [*asked.first, "prediction", *(f"probability_{name}" for name in asked.classes)]
    header += ["lower", "upper"] if question.interval else []
    header += [
        f"{key}_{n + 1}" for n in range(min(question.explain or 0, asked.n_columns)) for key in ("reason", "effect")
    ]
    write_csv(out, [*asked.first, *map(as_text, header[len(asked.first) :])], _with_labels_as_text(asked))


@click.command()
@click.argument("model")
@click.argument("data")
@options.encoding
@options.server
@options.as_json
def evaluate(model: str, data: str, encoding: str | None, server: str | None, as_json: bool) -> None:
    """Score MODEL, a folder or an id, on labelled DATA."""
    if found := id_on_server(model, server):
        from keirin.sdk.client import Client

        record = (client := Client(server))._model(found)
        scores, task = client.evaluate(record, data, encoding=encoding), record["task"]
    else:
        bundle = Bundle.read(Path(model))
        with as_file_or_folder(data) as path:
            scores, task = _evaluation(bundle, path, data, encoding).to_json(), bundle.manifest.task
    if as_json:
        click.echo(texts.as_json(scores))
        return
    notes = [f"Scored {texts.counted(scores['rows'], 'row')}."]
    notes += [f"Left out, for having no label: {scores['unlabelled']:,}."] if scores["unlabelled"] else []
    unseen = "With a label unseen in training, which is not scored" if task == "multilabel" else _UNSEEN_CLASS
    notes += [f"{unseen}: {scores['unseen']:,}."] if scores["unseen"] else []
    click.echo(" ".join(notes), err=True)
    click.echo("\n".join(texts.columns([[name, texts.figure(value)] for name, value in scores["metrics"].items()])))


@click.command()
@click.argument("first", metavar="MODEL")
@click.argument("second", metavar="MODEL")
@click.argument("data")
@options.encoding
@options.server
@options.as_json
def compare(first: str, second: str, data: str, encoding: str | None, server: str | None, as_json: bool) -> None:
    """Tell whether one model is better than another, on labelled DATA.

    Each MODEL is a folder, an id or an alias. Neither should have trained on DATA.
    """
    from keirin.sdk.client import Client

    one, other = id_on_server(first, server), id_on_server(second, server)
    if one and other:
        found = Client(server).compare(one, other, data, encoding=encoding)
    else:
        ours = Client(server)._bundle(one) if one else Bundle.read(Path(first))
        theirs = Client(server)._bundle(other) if other else Bundle.read(Path(second))
        check_comparable(ours.manifest, theirs.manifest)
        with as_file_or_folder(data) as path:
            found = _evaluation(ours, path, data, encoding).compare(_evaluation(theirs, path, data, encoding))
    click.echo(texts.as_json(found) if as_json else "\n".join(summary.comparison(found, first, second)))


class _Answers(NamedTuple):
    classes: Sequence[str]
    first: Sequence[str]  # the names of the columns that come before the prediction
    rows: Iterable[Sequence[Any]]  # their cells, and then those of the answer
    n_columns: int = 0  # that the model reads


def _with_labels_as_text(asked: _Answers) -> Iterable[Sequence[Any]]:
    if all(name[:1].isalnum() and name.isprintable() for name in asked.classes):  # as most are, which saves the time
        return asked.rows
    place = len(asked.first)
    return ([*row[:place], as_text(row[place]), *row[place + 1 :]] for row in asked.rows)


def _open(bundle: Bundle) -> "Predictor":
    from keirin.model.members import import_sparingly
    from keirin.model.predictor import Predictor  # only now, so that a wrong path is refused before torch is loaded

    import_sparingly(bundle.manifest.members)
    return Predictor(bundle)


def _evaluation(bundle: Bundle, path: Path, source: str, encoding: str | None) -> "Evaluation":
    from keirin.model.evaluation import Evaluation

    if (predictor := _open(bundle)).profile.kind == "table":
        evaluation = Evaluation.of_table(predictor, _rows_for(predictor, path, source, encoding))
    else:
        evaluation = Evaluation.of_files(predictor, _files_for(predictor, str(path), source, labelled=True))
    warn_of(evaluation.warnings, stacklevel=1)
    return evaluation


def _read_rows(path: Path, source: str, encoding: str | None, *, like: Profile) -> "Table":
    from keirin.data.reading import read_rows  # slow to import, and a server reads the rows itself

    return read_rows(path, like, source=source, encoding=encoding, is_local=True)


def _rows_for(predictor: "Predictor", path: Path, source: str, encoding: str | None) -> "Table":
    table = _read_rows(path, source, encoding, like=predictor.profile)
    warn_of(predictor.warnings(table), stacklevel=1)
    return table


def _files_for(predictor: "Predictor", data: str, source: str, *, labelled: bool) -> Iterator["FileBatch"]:
    from keirin.data.files.batches import FileReader

    with as_file_or_folder(data) as path:
        reader = FileReader([Source(path, source)], predictor.profile, labelled=labelled)
        yield from reader
    warn_of(reader.warnings, stacklevel=1)


def _ask_folder(model: str, data: str, keep: Sequence[str], encoding: str | None, question: Question) -> _Answers:
    question.check((bundle := Bundle.read(Path(model))).manifest)
    (predictor := _open(bundle)).check(question)
    classes = predictor.classes
    if predictor.profile.kind != "table":
        batches = _files_for(predictor, data, data, labelled=False)
        return _for_files(classes, keep, lambda: predictor.answers_for_files(batches, question))
    with as_file_or_folder(data) as path:
        table = _rows_for(predictor, path, data, encoding)
    blocks, kept = predictor.stream(table), [table.find(name) for name in keep]

    def rows(block: "Table", predicted: Any) -> Iterable[Sequence[Any]]:
        if question.explain or question.interval:
            return _rows_of(predictor.answers(block, question, predicted=predicted), map(block.text, kept), classes)
        return zip(*map(block.text, kept), *map(spelled, predictor.columns(predicted, question)), strict=True)

    return _Answers(classes, keep, chain.from_iterable(starmap(rows, blocks)), len(bundle.manifest.columns))


def _ask_server(
    server: str | None, model: str, data: str, keep: Sequence[str], encoding: str | None, question: Question
) -> _Answers:
    from keirin.sdk.client import Client

    client = Client(server)
    record = client._model(model)
    if record.get("kind", "table") != "table":
        return _for_files(record["classes"], keep, lambda: client.predict(record, data, **question.to_json()))
    with as_file_or_folder(data) as path:
        # Kept columns must be found as the worker finds them, which takes the training file's profile.
        table = _read_rows(path, data, encoding, like=client._bundle(record).profile()) if keep else None
        answers = client.predict(record, path, encoding=encoding, **question.to_json())
    classes, kept = record["classes"], [table.text(name) for name in keep] if table is not None else []
    return _Answers(classes, keep, _rows_of(answers, kept, classes), len(record["columns"]))


def _for_files(classes: Sequence[str], keep: Sequence[str], ask: Callable[[], Iterable[Record]]) -> _Answers:
    if keep:
        raise InputError("--keep copies a table's columns, and this model takes files. Their names come first anyway.")
    answers = iter(ask())
    first = next(answers)  # so that what cannot be read is refused before --out is touched
    rows = ([_as_path(answer["file"]), *_cells(answer, classes)] for answer in chain([first], answers))
    return _Answers(classes, ["file"], rows)


def _rows_of(answers: Sequence[Record], kept: Iterable[list[str]], classes: Sequence[str]) -> Iterator[list[Any]]:
    return ([*cells, *_cells(answer, classes)] for answer, *cells in zip(answers, *kept, strict=True))


def _cells(answer: Record, classes: Sequence[str]) -> list[Any]:
    ends = [answer[key] for key in ("lower", "upper") if key in answer]
    reasons = [cell for one in answer.get("reasons", ()) for cell in (as_text(one["column"]), one["effect"])]
    return [answer["prediction"], *(answer["probabilities"][name] for name in classes), *ends, *reasons]


def _as_path(name: str) -> str:
    """The same path, in a form that a spreadsheet does not run as a formula."""
    return f"./{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
