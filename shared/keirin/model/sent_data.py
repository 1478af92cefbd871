"""Answers a request's rows or files, within the limits of one request. A predict slot and `keirin serve` share this."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any

import msgspec

from keirin import limits
from keirin.data.files.listing.sources import Source
from keirin.errors import InputError
from keirin.model.question import Question

if TYPE_CHECKING:  # the API imports this module, and has no parser
    from keirin.data.cells.table import Table
    from keirin.data.files.batches import FileBatch
    from keirin.model.evaluation import Evaluation
    from keirin.model.predictor import Predictor

Answer = dict[str, Any]

NOT_ROWS = 'Expected a list of rows, each like {"column": value}.'

_FILES_PER_BATCH = 32


class TooLargeError(InputError):
    """There are more rows or files than one request takes."""


def most_rows(question: Question) -> int:
    return limits.EXPLAINED_ROWS if question.explain else limits.PREDICTION_ROWS


def refuse_if_too_large(n_rows: int, n_classes: int, question: Question, source: str, noun: str = "rows") -> None:
    most, of_model = most_rows(question), ""
    if n_classes * most > limits.PROBABILITIES:
        most, of_model = limits.PROBABILITIES // n_classes, f" for a model of {n_classes:,} classes"
    if n_rows > most:
        raise TooLargeError(
            f"{source} has {n_rows:,} {noun}, and one request takes {most:,}{of_model}. "
            "Send it in parts, or download the model and predict offline."
        )


class SentData:
    """`data` is an uploaded file, or rows in memory. `on_step` is called between pieces of long work."""

    def __init__(self, data: Any, *, encoding: str | None = None, on_step: Callable[[], None] = lambda: None) -> None:
        self._data, self._encoding, self._on_step = data, encoding, on_step
        self._warnings: list[str] = []

    def predictions(self, predictor: "Predictor", question: Question) -> Answer:
        if predictor.profile.kind != "table":
            records = list(predictor.answers_for_files(self._files(predictor, labelled=False), question))
        else:
            records = predictor.answers(self._to_predict(predictor, question), question, on_step=self._on_step)
        return self._with_warnings({"predictions": records})

    def write_predictions(self, predictor: "Predictor", question: Question, file: IO[bytes]) -> None:
        """The same answer as JSON, with only a few of its records in memory at a time."""
        file.write(b'{"predictions":[')
        for number, records in enumerate(filter(None, self._in_blocks(predictor, question))):
            file.write(b"," * bool(number) + msgspec.json.encode(records)[1:-1])
        rest = json.dumps(self._with_warnings({})).encode()[1:]
        file.write(b"]" + b"," * (len(rest) > 1) + rest)

    def scores(self, predictor: "Predictor") -> Answer:
        return self._with_warnings(self._evaluation(predictor).to_json())

    def comparison(self, first: "Predictor", second: "Predictor") -> Answer:
        return self._with_warnings(self._evaluation(first).compare(self._evaluation(second)))

    def _in_blocks(self, predictor: "Predictor", question: Question) -> Iterator[list[Answer]]:
        import numpy as np

        if predictor.profile.kind != "table":
            for batch in self._files(predictor, labelled=False):
                yield list(predictor.answers_for_files([batch], question))
            return
        for block, predicted in predictor.stream(self._to_predict(predictor, question)):
            self._on_step()
            if not np.isfinite(predicted).all():  # which would be written as null
                raise FloatingPointError
            yield predictor.answers(block, question, predicted=predicted, on_step=self._on_step)

    def _to_predict(self, predictor: "Predictor", question: Question) -> "Table":
        table = self._table(predictor)
        refuse_if_too_large(len(table), len(predictor.classes), question, table.source)
        return table

    def _with_warnings(self, answer: Answer) -> Answer:
        return answer | {"warnings": list(dict.fromkeys(self._warnings))} if self._warnings else answer

    def _evaluation(self, predictor: "Predictor") -> "Evaluation":
        from keirin.model.evaluation import Evaluation

        if predictor.profile.kind == "table":
            evaluation = Evaluation.of_table(predictor, self._table(predictor), self._on_step)
        else:
            evaluation = Evaluation.of_files(predictor, self._files(predictor, labelled=True))
        self._warnings += evaluation.warnings
        return evaluation

    def _table(self, predictor: "Predictor") -> "Table":
        import keirin.data.reading as reading

        data, like = self._data, predictor.profile
        if isinstance(data, Source):
            table = reading.read_rows(data.path, like, source=data.name, encoding=self._encoding)
        else:
            table = reading.table_from_records(data, like=like)
        self._warnings += predictor.warnings(table)
        return table

    def _files(self, predictor: "Predictor", *, labelled: bool) -> Iterator["FileBatch"]:
        from keirin.data.files.batches import FileReader

        reader = FileReader([self._data], predictor.profile, labelled=labelled, on_step=self._on_step)
        if not labelled:
            refuse_if_too_large(reader.n_files, len(predictor.classes), Question(), self._data.name, "files")
        for whole in reader:  # a backbone may take half a minute over one of these
            for start in range(0, len(whole.names), _FILES_PER_BATCH):
                self._on_step()
                rows = slice(start, start + _FILES_PER_BATCH)
                inputs = {key: given.take(rows) for key, given in whole.inputs.items()}
                labels = None if whole.labels is None else whole.labels[rows]
                yield replace(whole, names=whole.names[rows], inputs=inputs, labels=labels)
        self._warnings += reader.warnings
