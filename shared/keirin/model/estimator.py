"""A model as Python users hold it, with scikit-learn's names."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from keirin.data.uploads import as_paths
from keirin.errors import InputError, warn_of
from keirin.model.bundle import Bundle
from keirin.model.folder import write_folder
from keirin.model.manifest import load_manifest
from keirin.model.question import Question, check_comparable
from keirin.targets import choices

if TYPE_CHECKING:
    from keirin.data.cells.table import Table
    from keirin.data.files.batches import FileBatch
    from keirin.model.evaluation import Evaluation
    from keirin.model.predictor import Predictor


class Model:
    """Made by `keirin.fit` and `keirin.load`.

    `data` is a file's path, a table of pandas, Polars or Arrow, a list of dicts, one dict, or a 2-D array of the
    training file's columns in their order. A model of one text column also takes a list of texts. For a model of
    files it is a path, or a list of paths, of files, folders and archives. `encoding` is that of a table's file.
    """

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    def __repr__(self) -> str:
        manifest = self._bundle.manifest
        names = ", ".join(member.name for member in manifest.members)
        return f"<keirin.Model {names}: {manifest.task}, label {manifest.label!r}>"

    def _repr_html_(self) -> str:
        from keirin.model.notebook import as_html

        return as_html(self.manifest, self.importance, self.leaderboard)

    def __getstate__(self) -> dict[str, Any]:
        return {"manifest": self.manifest, "files": self._bundle.files}

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored = vars(state["_bundle"]) if "_bundle" in state else state  # the first release pickled its bundle
        self._bundle = Bundle(load_manifest(stored["manifest"]), stored["files"])

    @property
    def manifest(self) -> dict[str, Any]:
        """The task, label, classes and members, and the `validation`, `test` and `baseline` scores."""
        return self._bundle.manifest.to_json()

    @property
    def leaderboard(self) -> list[dict[str, Any]]:
        """The race's best 100 definitions, best first.

        Each is a dict of `name`, `family`, `params`, `training`, `status`, the last `epoch`, the validation `score`
        at its `best_epoch`, and its `weight` in the model. If `stop_at` was reached, it holds only the winner. It is
        empty in a model that `pack` made, and in one of format 1.
        """
        return self._bundle.leaderboard()

    @property
    def importance(self) -> dict[str, float]:
        """For each column, how much the metric worsens on the test rows if it is shuffled. The largest comes first.

        It is empty after `no_test`, for files, for more than 200 columns, and if `time` left no room to measure it.
        """
        return dict(sorted(self._bundle.manifest.importance.items(), key=lambda pair: -pair[1]))

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in the order of `predict_proba`'s columns: numbers or booleans if all are spelled so."""
        manifest = self._bundle.manifest
        if manifest.target.is_regression:
            raise AttributeError("A regression has no classes, and so no probabilities.")
        return np.array(manifest.classes, object) if manifest.text_classes else _typed(manifest.classes)

    def predict(self, data: Any, *, encoding: str | None = None, threshold: float | None = None) -> NDArray[Any]:
        """A class, a quantity or listed labels for each row: (n_rows,). `threshold` replaces a binary model's own."""
        question, manifest = Question(threshold=threshold), self._bundle.manifest
        question.check(manifest)
        predicted = self._predict(data, encoding)
        if manifest.target.is_regression:
            return predicted
        if manifest.target.is_multilabel:
            return np.array(self._predictor.columns(predicted)[0], object)
        return self.classes_.take(choices(predicted, question.decision_weights(manifest)))

    def predict_proba(self, data: Any, *, encoding: str | None = None) -> NDArray[np.float64]:
        """Each class's probability for each row: (n_rows, n_classes)."""
        n_classes = len(self.classes_)
        return self._predict(data, encoding).reshape(-1, n_classes)

    def evaluate(self, data: Any, *, encoding: str | None = None) -> dict[str, float]:
        """Each metric's value on the labelled rows of `data`."""
        return self._evaluation(data, encoding).scored.scores

    def compare(self, other: "Model", data: Any, *, encoding: str | None = None) -> dict[str, Any]:
        """This model as the first and `other` as the second, on the labelled rows of `data`, with a `verdict`."""
        check_comparable(self._bundle.manifest, other._bundle.manifest)
        return self._evaluation(data, encoding).compare(other._evaluation(data, encoding))

    def predict_interval(self, data: Any, coverage: float = 0.8, *, encoding: str | None = None) -> NDArray[np.float64]:
        """For each row, a lower and an upper end, between which that share of the labels lie: (n_rows, 2)."""
        self._predictor.check(question := Question(interval=0.8 if coverage is None else coverage))
        answers = self._predictor.answers(self._table(data, encoding), question)
        return np.array([(answer["lower"], answer["upper"]) for answer in answers]).reshape(-1, 2)

    def explain(self, data: Any, n_reasons: int | None = None, *, encoding: str | None = None) -> list[dict[str, Any]]:
        """For each row: its `prediction`, `probabilities`, `base` and `reasons`, each a `column` and its `effect`.

        The largest comes first. All of them add up to the quantity, or the class's probability, less the base.
        """
        question = Question(explain=max(len(self._bundle.manifest.columns), 1) if n_reasons is None else n_reasons)
        question.check(self._bundle.manifest)
        return self._predictor.answers(self._table(data, encoding), question)

    def predict_files(self, data: Any) -> list[dict[str, Any]]:
        """For each file that can be read: its name as `file`, its `prediction` and its `probabilities`."""
        if self._is_of_table:
            raise InputError("This model takes rows of a table, not files. Use predict.")
        return list(self._predictor.answers_for_files(self._files(data, labelled=False)))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model's folder. An earlier model there is replaced only once the new one is whole."""
        write_folder(Path(folder), self._bundle.all_files())

    @cached_property
    def _predictor(self) -> "Predictor":
        from keirin.model.predictor import Predictor

        return Predictor(self._bundle)

    @property
    def _is_of_table(self) -> bool:
        return self._bundle.manifest.kind == "table"

    def _predict(self, data: Any, encoding: str | None) -> NDArray[np.float64]:
        if self._is_of_table:
            return self._predictor.predict(self._table(data, encoding, stacklevel=4))
        return np.concatenate([self._predictor.predict_files(batch) for batch in self._files(data, labelled=False)])

    def _evaluation(self, data: Any, encoding: str | None) -> "Evaluation":
        from keirin.model.evaluation import Evaluation

        if self._is_of_table:
            evaluation = Evaluation.of_table(self._predictor, self._table(data, encoding, stacklevel=4))
        else:
            evaluation = Evaluation.of_files(self._predictor, self._files(data, labelled=True))
        remark = self._bundle.manifest.target.on_unseen
        unseen = [f"{remark[0].upper()}{remark[1:]}: {evaluation.n_unseen:,}."] if evaluation.n_unseen else []
        warn_of([*evaluation.warnings, *unseen], stacklevel=3)
        return evaluation

    def _files(self, data: Any, *, labelled: bool) -> Iterator["FileBatch"]:
        from keirin.data.files.batches import FileReader
        from keirin.data.files.listing.sources import Source

        if (paths := as_paths(data)) is None:
            raise InputError(f"This model takes {self._bundle.manifest.kind}. Give a path, or a list of paths.")
        reader = FileReader([Source(path, str(path)) for path in paths], self._predictor.profile, labelled=labelled)
        yield from reader
        warn_of(reader.warnings, stacklevel=5)

    def _table(self, data: Any, encoding: str | None, *, stacklevel: int = 3) -> "Table":
        from keirin.data.reading import read_rows, table_from_records, with_local_files
        from keirin.data.reading.frames import Frame, texts_of

        profile = self._predictor.profile
        if isinstance(data, str | os.PathLike):
            table = read_rows(Path(data), profile, encoding=encoding, is_local=True)
        else:
            if len(profile.contents) == len(profile.features) == 1 and (texts := texts_of(data)):
                data = Frame([texts], len(texts.values)).named(profile.contents)
            table = with_local_files(
                table_from_records([data] if isinstance(data, dict) else data, like=profile), profile
            )
        warn_of(self._predictor.warnings(table), stacklevel=stacklevel)
        return table


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model's folder, or a zip of it. No server is needed."""
    return Model(Bundle.read(Path(path)))


def _typed(classes: list[str]) -> NDArray[Any]:
    """Convert only where printing the value gives the spelling back, so that `007` stays text."""
    if set(classes) == {"False", "True"}:
        return np.array([name == "True" for name in classes])
    for kind in (int, float):
        try:
            values = [kind(name) for name in classes]
        except ValueError:
            continue
        if all(
            name in (str(value), str(value).removesuffix(".0")) for name, value in zip(classes, values, strict=True)
        ):
            return np.array(values)
    return np.array(classes, object)
