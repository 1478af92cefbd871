"""A table's columns as the graph's inputs, and each fold's encoder as nodes: the twin of `encoding/transform.py`."""

from collections.abc import Sequence

import numpy as np

from keirin.data.encoding.encoder import Encoder
from keirin.data.profile import Column, Profile
from keirin.model.export.date_parts import DateParts
from keirin.model.export.graph import N_ROWS, Graph


class TableInputs:
    def __init__(self, graph: Graph, profile: Profile, encoders: Sequence[Encoder]) -> None:
        self._graph, self._encoders = graph, encoders
        self._cells: dict[str, str] = {}  # (n_rows,) for each column; of a text, its length
        self._dates: dict[str, DateParts] = {}
        self._grams: dict[str, tuple[str, list[int]]] = {}  # the input, and its buckets
        self._stacks: dict[tuple[tuple[str, str], ...], str] = {}
        self._folds: dict[int, dict[str, str]] = {}
        for column in profile.features:
            self._declare(column, holds_dates=column.name in profile.format.get("dates", {}))

    def arguments(self, fold: int) -> dict[str, str]:
        if fold not in self._folds:
            self._folds[fold] = self._encoded(self._encoders[fold])
        return self._folds[fold]

    def _declare(self, column: Column, *, holds_dates: bool) -> None:
        graph, name = self._graph, column.name
        if column.kind == "categorical":
            known = {word for e in self._encoders for c in e.categorical if c.name == name for word in c.categories}
            holds = "date_category" if holds_dates else "category"
            self._cells[name] = graph.input(name, object, [N_ROWS], holds=holds, column=name, categories=sorted(known))
        elif column.kind == "text":
            length = graph.input(f"{name}:length", np.int64, [N_ROWS], holds="text_length", column=name)
            self._cells[name] = graph.op("Log", graph.op("Add", graph.cast(length, np.float64), 1.0))
            buckets = sorted({b for e in self._encoders for text in e.texts if text.name == name for b in text.buckets})
            if buckets:
                told = {"holds": "text_ngrams", "column": name, "buckets": buckets}
                flags = graph.input(f"{name}:ngrams", np.bool_, [N_ROWS, len(buckets)], **told)
                self._grams[name] = graph.cast(flags, np.float32), buckets
        else:
            holds = {"date": "date", "boolean": "boolean"}.get(column.kind, "number")
            self._cells[name] = graph.input(name, np.float64, [N_ROWS], holds=holds, column=name)
            if column.kind == "date":
                self._dates[name] = DateParts(graph, self._cells[name])

    def _encoded(self, encoder: Encoder) -> dict[str, str]:
        graph, numeric, categorical = self._graph, [], []
        codes = [
            graph.look_up(self._cells[column.name], {word: code for code, word in enumerate(column.categories, 1)})
            for column in encoder.categorical
        ]
        if codes:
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

    def _standardised(self, encoder: Encoder) -> tuple[str, str]:
        """The values, float32 (n_rows, n_columns), and which of them are no gaps."""
        op, numbers = self._graph.op, self._numbers(tuple((c.name, c.part) for c in encoder.numeric))
        lowest, highest, mean, scale = np.array([(c.lowest, c.highest, c.mean, c.scale) for c in encoder.numeric]).T
        is_known = op("Less", op("Abs", numbers), np.inf)
        clipped = op("Min", op("Max", op("Where", is_known, numbers, mean), lowest), highest)
        return self._graph.cast(op("Div", op("Sub", clipped, mean), scale), np.float32), is_known

    def _numbers(self, parts: tuple[tuple[str, str], ...]) -> str:
        if parts not in self._stacks:
            columns = [
                self._dates[name].part(part) if name in self._dates else self._cells[name] for name, part in parts
            ]
            self._stacks[parts] = self._graph.stack(columns)
        return self._stacks[parts]

    def _joined(self, blocks: Sequence[str], dtype: type[np.generic]) -> str:
        op = self._graph.op
        if blocks:
            return op("Concat", *blocks, axis=1)
        n_rows = op("Shape", next(iter(self._cells.values())))
        return self._graph.cast(op("ConstantOfShape", op("Concat", n_rows, [0], axis=0)), dtype)
