"""The fitted encoder: how each column and the label become numbers.

Each fold has its own, since bins and n-grams are chosen by the label: a shared one would let the validation rows
shape their own inputs.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

from keirin.plugins import ByteShape, ImageShape, TableShape
from keirin.plugins.shapes import Shape
from keirin.targets import Target

_FIELD_VALUE = ":value"  # libsvm's field form gives a category `X` and a number `X:value`


@dataclass(frozen=True)
class LogScale:
    centre: float
    unit: float


@dataclass(frozen=True, kw_only=True)
class NumericColumn:
    name: str
    part: str = ""  # of a date, such as its month, or of a text, its length. Of a file, its kind
    log_scale: LogScale | None = None  # which the values are put on before all else
    lowest: float  # values are clipped to lowest..highest, so that a far-out one gives a finite answer
    highest: float
    mean: float  # which a gap is filled with
    scale: float
    bin_edges: list[float]  # of the standardised values
    tree_edges: list[float]  # these three are of the standardised values too
    median: float
    spread: float
    flags_gaps: bool  # whether an added categorical column tells which cells were empty


@dataclass(frozen=True, kw_only=True)
class CategoricalColumn:
    name: str
    categories: list[str]  # coded from 1; code 0 is a missing, rare or unseen value
    rare_share: float = 0.0  # of the training rows, which had a value too rare for a code

    @cached_property
    def codes(self) -> dict[str, int]:
        return {category: code for code, category in enumerate(self.categories, start=1)}


@dataclass(frozen=True, kw_only=True)
class TextColumn:
    name: str
    buckets: list[int]  # of hashed n-grams. Each is a numeric input, 1 where the text holds it and otherwise 0


@dataclass(frozen=True, kw_only=True)
class Encoder:
    numeric: list[NumericColumn] = field(default_factory=list)
    categorical: list[CategoricalColumn] = field(default_factory=list)
    texts: list[TextColumn] = field(default_factory=list)  # their inputs follow those of `numeric`
    n_classes: int
    label_mean: float = 0.0
    label_scale: float = 1.0
    label_sign: int = 0
    image: ImageShape | None = None

    @property
    def gap_flags(self) -> tuple[tuple[int, int], ...]:
        flagged = [i for i, column in enumerate(self.numeric) if column.flags_gaps]
        return tuple((column, flag) for flag, column in enumerate(flagged, start=len(self.categorical)))

    @cached_property
    def shape(self) -> TableShape:
        n_buckets = sum(len(text.buckets) for text in self.texts)
        one_bin_each = ((0.0, 1.0),) * n_buckets
        fields = {column.name + _FIELD_VALUE: i for i, column in enumerate(self.categorical)}
        return TableShape(
            bin_edges=tuple(tuple(column.bin_edges) for column in self.numeric) + one_bin_each,
            cardinalities=tuple(len(c.categories) + 1 for c in self.categorical) + (2,) * len(self.gap_flags),
            tree_edges=tuple(tuple(column.tree_edges) for column in self.numeric) + one_bin_each,
            medians=tuple(column.median for column in self.numeric) + (0.0,) * n_buckets,
            spreads=tuple(column.spread for column in self.numeric) + (1.0,) * n_buckets,
            means=tuple(column.mean for column in self.numeric) + (0.0,) * n_buckets,
            scales=tuple(column.scale for column in self.numeric) + (1.0,) * n_buckets,
            n_ngrams=n_buckets,
            gap_flags=self.gap_flags,
            field_values=tuple(
                (fields[column.name], i, column.mean, column.scale)
                for i, column in enumerate(self.numeric)
                if column.name in fields and not column.part and not column.log_scale
            ),
            d_out=self.n_classes or 1,
        )

    def shape_for(self, takes: str) -> Shape:
        if takes == "images":
            assert self.image is not None
            return self.image
        return ByteShape(d_out=self.n_classes or 1) if takes in ("bytes", "text", "audio") else self.shape

    def scaled(self, target: Target) -> Target:
        """The job's target, as this encoder's fold standardises it."""
        return replace(target, mean=self.label_mean, scale=self.label_scale, sign=self.label_sign)
