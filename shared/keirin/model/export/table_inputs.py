"""A table's columns as the graph's inputs, and each fold's encoder as nodes: the twin of `encoding/transform.py`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keirin.data.cells.fill_values import LEAST_SHARE
from keirin.data.encoding.encoder import CategoricalColumn, Encoder, LogScale, NumericColumn
from keirin.data.profile import Column, Profile, Summary
from keirin.learning.onnx_graph import N_ROWS, Graph
from keirin.model.export import spellings
from keirin.model.export.date_parts import DateParts


class TableInputs:
    def __init__(
        self, graph: Graph, profile: Profile, encoders: Sequence[Encoder], summaries: Mapping[str, Summary]
    ) -> None:
        self._graph, self._encoders, self._summaries = graph, encoders, summaries
        self._cells: dict[str, str] = {}  # (n_rows,) for each column: of a text its length, of a category its place
        self._categories: dict[str, list[str]] = {}
        self._dates: dict[str, DateParts] = {}
        self._grams: dict[str, tuple[str, list[int]]] = {}  # the input, and its buckets
        self._stacks: dict[tuple[tuple[str, str, LogScale | None], ...], str] = {}
        self._folds: dict[int, dict[str, str]] = {}
        for column in profile.features:
            self._declare(column, profile.format)
        for name in (column.name for column in profile.features if column.kind == "boolean"):
            words = graph.optional_strings(f"{name}:words", holds="boolean_words", column=name)
            numbers = self._cells[name]
            self._cells[name] = graph.op("Where", graph.op("IsNaN", numbers), spellings.truths(graph, words), numbers)

    def arguments(self, fold: int) -> dict[str, str]:
        if fold not in self._folds:
            self._folds[fold] = self._encoded(self._encoders[fold])
        return self._folds[fold]

    def _declare(self, column: Column, noted: Mapping[str, Any]) -> None:
        graph, name = self._graph, column.name
        if column.kind == "categorical":
            known = {word for e in self._encoders for c in e.categorical if c.name == name for word in c.categories}
            holds = "padded_category" if name in noted.get("keeps_zeros", ()) else "category"
            holds = "date_category" if name in noted.get("dates", ()) else holds
            self._categories[name] = categories = sorted(known)
            cells = graph.input(name, object, [N_ROWS], holds=holds, column=name, categories=categories)
            written = self._summaries[name].spellings if name in self._summaries else {}
            self._cells[name] = spellings.places_among(graph, cells, categories, written)
        elif column.kind == "text":
            length = graph.input(f"{name}:length", np.int64, [N_ROWS], holds="text_length", column=name)
            self._cells[name] = graph.op("Log", graph.op("Add", graph.cast(length, np.float64), 1.0))
            buckets = sorted({b for e in self._encoders for text in e.texts if text.name == name for b in text.buckets})
            if buckets:
                holds = "script_ngrams" if name in noted.get("by_script", ()) else "text_ngrams"
                told = {"holds": holds, "column": name, "buckets": buckets}
                flags = graph.input(f"{name}:ngrams", np.bool_, [N_ROWS, len(buckets)], **told)
                self._grams[name] = graph.cast(flags, np.float32), buckets
        else:
            told = {"holds": "number" if column.kind == "numeric" else column.kind, "column": name}
            if zone := noted.get("zones", {}).get(name):
                told |= {"holds": "zoned_date", "zone": zone}
            numbers = graph.input(name, np.float64, [N_ROWS], **told)
            for fill in noted.get("fill_values", {}).get(name, ()):
                is_fill = graph.op("Not", graph.op("Less", graph.op("Div", numbers, fill), LEAST_SHARE))
                numbers = graph.op("Where", is_fill, np.nan, numbers)
            self._cells[name] = numbers
            if column.kind == "date":
                self._dates[name] = DateParts(graph, numbers)

    def _encoded(self, encoder: Encoder) -> dict[str, str]:
        graph, numeric, categorical = self._graph, [], []
        if codes := list(map(self._codes, encoder.categorical)):
            categorical.append(graph.stack(codes))
        if encoder.numeric:
            values, is_known = self._standardised(encoder)
            numeric.append(values)
            if flagged := [column for column, _ in encoder.gap_flags]:
                categorical.append(graph.cast(graph.op("Not", graph.op("Gather", is_known, flagged, axis=1)), np.int64))
        for text in encoder.texts:
            if text.buckets:
                flags, buckets = self._grams[text.name]
                numeric.append(graph.op("Gather", flags, np.searchsorted(buckets, text.buckets), axis=1))
        return {"numeric": self._joined(numeric, np.float32), "categorical": self._joined(categorical, np.int64)}

    def _codes(self, column: CategoricalColumn) -> str:
        by_place = [0, *(column.codes.get(word, 0) for word in self._categories[column.name])]
        return self._graph.op("Gather", by_place, self._cells[column.name])

    def _standardised(self, encoder: Encoder) -> tuple[str, str]:
        """The values, float32 (n_rows, n_columns), and which of them are no gaps."""
        op, numbers = self._graph.op, self._numbers(encoder.numeric)
        lowest, highest, mean, scale = np.array([(c.lowest, c.highest, c.mean, c.scale) for c in encoder.numeric]).T
        is_known = op("Less", op("Abs", numbers), np.inf)
        clipped = op("Min", op("Max", op("Where", is_known, numbers, mean), lowest), highest)
        return self._graph.cast(op("Div", op("Sub", clipped, mean), scale), np.float32), is_known

    def _numbers(self, columns: Sequence[NumericColumn]) -> str:
        parts = tuple((column.name, column.part, column.log_scale) for column in columns)
        if parts not in self._stacks:
            self._stacks[parts] = self._graph.stack([self._number(*part) for part in parts])
        return self._stacks[parts]

    def _number(self, name: str, part: str, scale: LogScale | None) -> str:
        op, numbers = self._graph.op, self._dates[name].part(part) if name in self._dates else self._cells[name]
        if scale is None:
            return numbers
        distances = op("Sub", numbers, scale.centre)
        logs = op("Sub", op("Log", op("Add", op("Abs", distances), scale.unit)), np.log(scale.unit))
        return op("Mul", op("Sign", distances), logs)

    def _joined(self, blocks: Sequence[str], dtype: type[np.generic]) -> str:
        op = self._graph.op
        if blocks:
            return op("Concat", *blocks, axis=1)
        n_rows = op("Shape", next(iter(self._cells.values())))
        return self._graph.cast(op("ConstantOfShape", op("Concat", n_rows, [0], axis=0)), dtype)
