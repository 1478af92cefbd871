"""How a table or a set of files was understood. Plain records: the API and the scheduler use them without a parser."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

from keirin.plugins import ImageShape
from keirin.targets import Target, Task, target_of

DataKind = Literal["table", "images", "audio", "files"]
ColumnKind = Literal[
    "numeric", "categorical", "boolean", "date", "duration", "text", "image", "audio", "identifier", "constant"
]
ContentKind = Literal["text", "image", "audio"]
Role = Literal["feature", "label", "weight", "group", "ignored", "dropped"]

KINDS: tuple[ColumnKind, ...] = get_args(ColumnKind)
CONTENT_KINDS: tuple[ContentKind, ...] = get_args(ContentKind)
MEDIA_KINDS = ("image", "audio")


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str
    kind: ColumnKind
    missing: int
    role: Role


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What a column held in training."""

    gap_share: float
    quantiles: list[float] = field(default_factory=list)  # of its numbers, or of its dates as seconds
    shares: dict[str, float] = field(default_factory=dict)  # of its commonest categories, among the filled cells
    spellings: dict[str, str] = field(default_factory=dict)  # cells such as Straße or 03, and their categories


@dataclass(frozen=True, kw_only=True)
class Profile:
    """What `keirin inspect` prints, and all that is needed to read another file the same way."""

    kind: DataKind = "table"
    rows: int  # every row of the file, with a label or not
    unlabelled: int
    task: Task
    label: str
    classes: dict[str, int]  # spelling to count, in the order of a model's outputs; empty for regression
    columns: tuple[Column, ...]  # every column of the file, in its order
    format: dict[str, Any]  # how the file was saved: encoding, separator, header and the like
    warnings: tuple[str, ...]
    weight: str | None = None  # the column that says how much each row counts
    group: str | None = None  # the column whose equal rows stay in one part
    order_by: str | None = None  # the column whose latest rows are held back
    copies: int = 0  # rows that repeat an earlier one, and stay in its part
    skipped: tuple[dict[str, str], ...] = ()  # the first files that were left out, each a `file` and a `reason`
    duplicates: tuple[list[str], ...] = ()  # the first sets of equal files that stand in two parts or classes

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def features(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.role == "feature")

    @property
    def text_columns(self) -> list[str]:
        return [column.name for column in self.features if column.kind == "text"]

    @property
    def target(self) -> Target:
        return target_of(self.task, self.classes, separator=self.format.get("label_separator"))

    @property
    def contents(self) -> dict[str, ContentKind]:
        """The columns of texts, images or sounds. A folder's texts or sounds are as one column that has no name."""
        if self.kind == "table":
            return {column.name: column.kind for column in self.features if column.kind in CONTENT_KINDS}
        return {"": "audio"} if self.kind == "audio" else {"": "text"} if self.format.get("text") else {}

    @property
    def media_columns(self) -> dict[str, ContentKind]:
        return {name: kind for name, kind in self.contents.items() if name and kind in MEDIA_KINDS}

    @property
    def image_shape(self) -> ImageShape:
        """Good for sizes and counts. The true mean and deviation are those of a fold."""
        height, width, channels = (self.format[key] for key in ("height", "width", "channels"))
        colours = {"mean": (0.5,) * channels, "std": (0.25,) * channels}
        return ImageShape(height=height, width=width, channels=channels, d_out=len(self.classes), **colours)

    def to_json(self) -> dict[str, Any]:
        return {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()}
