"""Finding the separator and the quote character from a file's first rows."""

from collections import Counter
from dataclasses import dataclass
from itertools import dropwhile, islice, pairwise

from keirin.data.cells.column_names import PADDING, joined
from keirin.data.cells.numbers import is_figure
from keirin.data.profile import Profile
from keirin.data.reading.lines import Dialect, Row, split_rows

SEPARATORS = "\t;|,"  # on a tie, the one that is least likely to be part of a cell
SAMPLE_ROWS = 200


@dataclass(frozen=True, kw_only=True)
class _Trial:
    dialect: Dialect
    width: int
    share: float  # of the rows that have that width
    first_line: int  # where rows of that width start to follow one another
    unsplit: float  # the share of cells that hold another separator, and not as a number does
    first_rows: list[Row]


def sample_rows(head: str, dialect: Dialect) -> list[Row]:
    """The first rows that are not blank, with their cells trimmed."""
    rows = (row for row in split_rows(head, dialect) if any(cell.strip(PADDING) for cell in row.cells))
    sample = list(islice(rows, SAMPLE_ROWS))
    for row in sample:
        row.cells = [cell.strip(PADDING) for cell in row.cells]
    return sample


def usual_width(rows: list[Row]) -> int:
    """The commonest number of cells, or the greater on a tie."""
    widths = Counter(len(row.cells) for row in _without_remarks(rows))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def find_dialect(head: str, like: Profile | None, *, declared: str | None = None) -> Dialect:
    separators = declared or [separator for separator in SEPARATORS if separator in head]
    trials = [_best_quote(head, separator) for separator in separators]
    if declared:
        return trials[0].dialect
    if like and (fitting := _fitting(head, trials, like)):
        return fitting
    split = [trial for trial in trials if trial.width > 1]
    if not split:
        # Rows are ragged, or there is one column. The first line tells which.
        split = [trial for trial in trials if trial.first_rows and len(trial.first_rows[0].cells) > 1]
        return split[0].dialect if split else _one_column(head)
    best_share = max(trial.share for trial in split)
    steady = [trial for trial in split if trial.share >= 0.8 * best_share]
    best = min(steady, key=lambda trial: (trial.first_line, round(trial.unsplit, 1), -trial.share))
    return best.dialect


def _best_quote(head: str, separator: str) -> _Trial:
    trial = _try(head, Dialect(separator))
    if "'" in head and (trial.share < 1 or trial.first_rows[0].cells[0].startswith("'")):
        single = _try(head, Dialect(separator, "'"))
        if (single.share, -single.width) > (trial.share, -trial.width) and single.width > 1:
            return single
    return trial


def _try(head: str, dialect: Dialect) -> _Trial:
    rows = _without_remarks(sample_rows(head, dialect))
    width = usual_width(rows)
    regular = [row for row in rows if len(row.cells) == width]
    runs = (row.line for row, following in pairwise(rows) if len(row.cells) == len(following.cells) == width)
    cells = [cell for row in regular[-10:] for cell in row.cells]
    return _Trial(
        dialect=dialect,
        width=width,
        share=len(regular) / max(1, len(rows)),
        first_line=next(runs, rows[-1].line if rows else 0),
        unsplit=sum(map(_holds_separator, cells)) / max(1, len(cells)),
        first_rows=rows[:10],
    )


def _holds_separator(cell: str) -> bool:
    return any(mark in cell for mark in "\t;|") or ("," in cell and not is_figure(cell))


def _fitting(head: str, trials: list[_Trial], like: Profile) -> Dialect | None:
    """The dialect that shows the training file's names or, failing that, its number of columns."""
    names = {joined(column.name) for column in like.columns}

    def n_named(trial: _Trial) -> int:
        named = ({joined(cell) for cell in row.cells if not is_figure(cell)} for row in trial.first_rows)
        return max((len(names & cells) for cells in named), default=0)

    if trials and n_named(best := max(trials, key=n_named)) > 1:
        return best.dialect
    trained = like.format.get("separator", ",")
    lines = [line.strip(PADDING + '"') for line in head.splitlines()[:SAMPLE_ROWS] if line.strip()]
    if len(like.features) == 1 and lines:
        # A lone column's decimal commas look just like separators.
        commas = like.format.get("decimal") == "," and all(is_figure(x) and x.count(",") < 2 for x in lines)
        if commas or joined(lines[0]) in names:
            return _one_column(head)
    is_lone_text = len(like.columns) == 2 and [column.kind for column in like.features] == ["text"]
    if is_lone_text and not any(map(n_named, trials)):
        trials = [trial for trial in trials if _is_table(trial, like)]
        if not trials:
            return _one_column(head)  # a message to a line, whose commas are its own
    fitting = [t.dialect for t in trials if t.share == 1 and t.width > 1 and len(like.columns) - t.width in (0, 1)]
    return next((dialect for dialect in fitting if dialect.separator == trained), None)


def _is_table(trial: _Trial, like: Profile) -> bool:
    """Whether rows without names are more than lines of text: they have the label, or steadily too many cells."""
    if trial.width != len(like.columns):
        return trial.width > 1 and trial.share == 1 and len(trial.first_rows) > 2
    place, classes = like.names.index(like.label), {"", *map(joined, like.classes)}
    cells = [row.cells[place] for row in trial.first_rows if len(row.cells) == trial.width]
    if between := like.format.get("label_separator"):
        cells = [cell.split(between)[0] for cell in cells]
    return any(is_figure(cell) or joined(cell) in classes for cell in cells)


def _one_column(head: str) -> Dialect:
    return Dialect(next((separator for separator in ",;\t|" if separator not in head), "\t"))


def _is_plain_text(row: Row) -> bool:
    return len(row.cells) == 1 and not is_figure(row.cells[0]) and not _holds_separator(row.cells[0])


def _without_remarks(rows: list[Row]) -> list[Row]:
    """Leave out comments and opening lines of text, which can outnumber the rows of a small table."""
    rows = [row for row in rows if not row.cells[0].startswith("# ")] or rows
    below = list(dropwhile(_is_plain_text, rows))
    return below if len(below) > 1 and all(len(row.cells) > 1 for row in below) else rows
