"""Predicts from a parsed table or decoded files with a bundle's members. The commands, Python and HTTP all end here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from keirin.data.cells.column_names import match_names
from keirin.data.cells.few_rows import FeatureReader
from keirin.data.cells.table import Table
from keirin.data.cells.values import refuse_bad_cells
from keirin.data.encoding.cuts import cut_warnings
from keirin.data.encoding.drift import Drift
from keirin.data.encoding.transform import Cells, Layout, encode_parts
from keirin.data.encoding.unknown_categories import UnknownCategories
from keirin.errors import InputError
from keirin.families import load_family
from keirin.metrics.scoring import Values
from keirin.model.bundle import INTERVALS, Bundle
from keirin.model.calibration import calibrated
from keirin.model.intervals import Intervals
from keirin.model.members import Opener
from keirin.model.prefetch import map_ahead
from keirin.model.question import Question
from keirin.model.reasons import Explainer
from keirin.plugins.learner import Inputs
from keirin.targets import choices

if TYPE_CHECKING:
    from keirin.data.files.batches import FileBatch

Record = dict[str, Any]

# A block is a whole number of a net's batches, since a result's last bit can follow the batch that it is in.
# A net that reads a text column's bytes batches rows of like length, so there the last digits can still differ.
BLOCK_ROWS = 2048
_MOST_BATCHES = 8
_CELLS_PER_BLOCK = 2_000_000
_MOST_WARNED_COLUMNS = 10
_SAMPLE_ROWS = 2000  # that warnings go by, evenly spaced
_LONGEST_REPEATED = 1000  # characters of a cell, which may hold a whole file
_PLAIN = Question()


class Predictor:
    def __init__(self, bundle: Bundle, *, device: str = "cpu", on_step: Callable[[], None] = lambda: None) -> None:
        self.manifest = manifest = bundle.manifest
        self.classes, self._files = manifest.classes, bundle.files
        try:
            self.profile, self._encoders, self.target = bundle.profile(), bundle.encoders(), manifest.target
            self._summaries = bundle.summaries()
            opener = Opener(bundle.files, self._encoders, self.target, device=device, on_step=on_step)
            self._members = [(member.weight, list(opener.open(member))) for member in manifest.members]
            self.is_thread_safe = all(load_family(member.family).is_thread_safe for member in manifest.members)
            self._read, self._has_contents = FeatureReader(self.profile), bool(self.profile.contents)
            self._parts = [(Layout(encoder), None) for encoder in self._encoders]
            self._drift = Drift(self.profile, self._summaries)
            self._unknown = UnknownCategories(self.profile, self._encoders[0])
        except ModuleNotFoundError as error:
            raise InputError(
                f"The model cannot be loaded: {error}. One of its members needs it: install it."
            ) from error
        except Exception as error:  # a bundle may come from anywhere, and a family's code from any package
            raise InputError(f"The model cannot be loaded: {error}") from error

    @property
    def n_runs(self) -> int:
        """How many members' folds each row passes through."""
        return sum(len(runs) for _, runs in self._members)

    def warnings(self, table: Table) -> list[str]:
        """Of how the table was read, and then of columns that are not as in training, the most important first."""
        sample = table.sample(_SAMPLE_ROWS)
        try:
            cells, n_rows = self._cells(sample), len(sample)
            found = self._drift.warnings(cells, n_rows, table.source) | self._unknown.warnings(table, cells, n_rows)
            of_reading = [*table.warnings, *(cut_warnings(table, self.profile) if self._has_contents else ())]
        except InputError:  # predicting refuses the first bad cell, and this may have met a later one
            return list(table.warnings)
        if not found:
            return of_reading
        names = sorted(found, key=lambda name: -self.manifest.importance.get(name, 0))
        n_more = len(names) - _MOST_WARNED_COLUMNS
        more = [f"{table.source}: {n_more:,} less important columns differ from training too."] * (n_more > 1)
        return [*of_reading, *map(found.__getitem__, names[: _MOST_WARNED_COLUMNS if more else None]), *more]

    def check(self, question: Question) -> None:
        question.check(self.manifest)
        if question.interval:
            self._intervals.ranks(question.interval)

    def predict(self, table: Table, on_step: Callable[[], None] = lambda: None) -> Values:
        """Probabilities (n_rows, n_classes) or quantities (n_rows,)."""
        if len(table) <= BLOCK_ROWS * _MOST_BATCHES or not self.is_thread_safe:
            return self.predict_cells(self._cells(table))
        try:
            blocks = []
            for _, predicted in self._in_blocks(table):
                on_step()
                blocks.append(predicted)
            return np.concatenate(blocks)
        except InputError:
            refuse_bad_cells(table, self.profile)  # so that the cell which is named does not follow the blocks
            raise

    def stream(self, table: Table) -> Iterator[tuple[Table, Values]]:
        """Each block of rows and what `predict` gives for it. A bad cell anywhere is refused by this call itself.

        Any cell may settle its column's decimal mark, date order or scale, so earlier passes settle those first.
        """
        refuse_bad_cells(table, self.profile)
        return self._in_blocks(table)

    def predict_cells(self, cells: Cells) -> Values:
        return self._mean(self._encoded(cells))

    def predict_files(self, batch: "FileBatch") -> Values:
        return self._mean([dict(batch.inputs)] * len(self._encoders))

    def columns(self, predicted: Values, question: Question = _PLAIN) -> list[list[Any]]:
        return self.target.columns(predicted, question.decision_weights(self.manifest))

    def answers(
        self,
        table: Table,
        question: Question = _PLAIN,
        *,
        predicted: Values | None = None,
        on_step: Callable[[], None] = lambda: None,
    ) -> list[Record]:
        """One record per row, as the HTTP API returns them. `predicted` spares predicting them again."""
        self.check(question)
        cells = self._cells(table)
        cells = dict(cells) if question.explain else cells
        predicted = self.predict_cells(cells) if predicted is None else predicted
        records = self._records(predicted, question)
        if question.interval:
            ends = self._intervals.around(predicted, cells, question.interval).tolist()
            records = [
                record | {"lower": low, "upper": high} for record, (low, high) in zip(records, ends, strict=True)
            ]
        if question.explain and records:
            reasons = self._reasons(cells, predicted, question, on_step)
            records = [record | of_row for record, of_row in zip(records, reasons, strict=True)]
        if question.cells:
            repeated = self._repeated(table, question.cells)
            records = [record | {"cells": of_row} for record, of_row in zip(records, repeated, strict=True)]
        return records

    def answers_for_files(self, batches: Iterable["FileBatch"], question: Question = _PLAIN) -> Iterator[Record]:
        self.check(question)
        for batch in batches:
            for name, record in zip(batch.names, self._records(self.predict_files(batch), question), strict=True):
                yield {"file": name, **record}

    def _cells(self, table: Table) -> Cells:
        """A table that is its own sample is read once, for its warnings and its predictions."""
        return table.once(self._read) if len(table) <= _SAMPLE_ROWS else self._read(table)

    def _repeated(self, table: Table, n_columns: int) -> Iterator[dict[str, str]]:
        """Columns that the model does not read come first, since ids are among them."""
        read = match_names([column.name for column in self.profile.features], table.names).values()
        names = sorted(table.names, key=set(read).__contains__)[:n_columns]
        for cells in zip(*map(table.text, names), strict=True):
            yield {name: cell[:_LONGEST_REPEATED] for name, cell in zip(names, cells, strict=True)}

    def _in_blocks(self, table: Table) -> Iterator[tuple[Table, Values]]:
        n_inputs = sum(len(e.shape.bin_edges) + len(e.shape.cardinalities) for e in self._encoders)
        n_batches = _CELLS_PER_BLOCK // (BLOCK_ROWS * (len(table.names) + n_inputs + len(self.classes)))
        blocks = table.blocks(BLOCK_ROWS * min(max(n_batches, 1), 1 if self.profile.media_columns else _MOST_BATCHES))
        encoded = ((block, self._encoded(self._cells(block))) for block in blocks)

        def run(given: tuple[Table, list[Inputs]]) -> tuple[Table, Values]:
            block, by_fold = given
            return block, self._mean(by_fold)

        return (map_ahead if self.is_thread_safe else map)(run, encoded)

    def _encoded(self, cells: Cells) -> list[Inputs]:
        return encode_parts(self._parts, cells)

    def _mean(self, by_fold: Sequence[Inputs]) -> Values:
        """Over the members and their folds."""
        shares = (
            weight / len(runs) * runs[fold](inputs)
            for fold, inputs in enumerate(by_fold)
            for weight, runs in self._members
        )
        return calibrated(reduce(np.add, shares), self.manifest.calibration, self.target)

    def _records(self, predicted: Values, question: Question) -> list[Record]:
        return [
            {"prediction": prediction, "probabilities": dict(zip(self.classes, chances, strict=True)) or None}
            for prediction, *chances in zip(*self.columns(predicted, question), strict=True)
        ]

    def _reasons(
        self, cells: Cells, predicted: Values, asked: Question, on_step: Callable[[], None]
    ) -> Iterator[Record]:
        """Of two classes, the positive one's probability is explained. Of more, that of the chosen or the likeliest."""
        answers, classes = predicted, np.full(len(predicted), self.target.positive or 0)
        if self.target.task == "multiclass":
            classes = choices(predicted, self.manifest.decision_weights)
        elif self.target.is_multilabel:
            classes = predicted.argmax(axis=1)
        if self.classes:
            answers = predicted[np.arange(len(predicted)), classes]
        effects, bases = self._explainer.explain(cells, answers, classes, on_step)
        names, orders = list(cells), np.argsort(-np.abs(effects), axis=1, kind="stable")[:, : asked.explain]
        largest = np.take_along_axis(effects, orders, axis=1)
        for base, order, of_row in zip(bases.tolist(), orders.tolist(), largest.tolist(), strict=True):
            reasons = [{"column": names[place], "effect": effect} for place, effect in zip(order, of_row, strict=True)]
            yield {"base": base, "reasons": reasons}

    @cached_property
    def _intervals(self) -> Intervals:
        return Intervals.loads(self._files[INTERVALS])

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._members, self._encoders, self.profile, self._summaries, self.manifest.calibration)
