"""Finding where a table starts, below any title, and whether its first row names the columns."""

from dataclasses import dataclass
from itertools import pairwise

from keirin.data.cells.column_names import joined, positional_names
from keirin.data.cells.missing_and_boolean import MISSING_NUMBER
from keirin.data.cells.numbers import is_figure
from keirin.data.profile import Profile
from keirin.data.reading.lines import Row
from keirin.data.reading.separator import usual_width

MOST_TITLE_ROWS = 50


@dataclass(frozen=True, kw_only=True)
class Start:
    index: int  # of the table's first row among the sampled rows
    header: bool
    certain: bool


@dataclass(kw_only=True)
class _Votes:
    """What each column says about a row, given the cells below it."""

    word_over_numbers: int = 0
    number_over_numbers: int = 0
    recurring: int = 0  # a word that is also one of the column's values
    novel: int = 0  # a word that never recurs, though the column's values do


def find_start(rows: list[Row], like: Profile | None) -> Start:
    if like and (named := _row_with_names(rows, like)) is not None:
        return Start(index=named, header=True, certain=True)
    width = usual_width(rows)
    index = _count_titles(rows, width)
    header, certain = _is_header(rows[index:])
    if index and not (header and certain) and not _are_surely_titles(rows, index, width):
        # With no header below them, sparse rows are more likely part of the table.
        index = next(i for i, row in enumerate(rows) if not _is_remark(row, width))
        header, certain = _is_header(rows[index:])
    if like and (verdict := _is_header_like(rows[index].cells, like)) is not None:
        header, certain = verdict, True
    elif like and not certain and positional_names(like, width):
        header, certain = False, True  # the reader says so where the training file had a header
    return Start(index=index, header=header, certain=certain)


def _row_with_names(rows: list[Row], like: Profile) -> int | None:
    names = {joined(column.name) for column in like.columns}
    for index, row in enumerate(rows[: MOST_TITLE_ROWS + 1]):
        shared = names & {joined(cell) for cell in row.cells}
        # Names such as 0 and 1 turn up as values too.
        needed = len(names) - 1 if all(map(is_figure, shared)) else len(like.features) / 2
        if shared and len(shared) >= needed and all(_is_title(r, len(row.cells)) for r in rows[:index]):
            return index
    return None


def _count_titles(rows: list[Row], width: int) -> int:
    for index, row in enumerate(rows[: MOST_TITLE_ROWS + 1]):
        if not _is_title(row, width):
            return index
    return 0


def _is_title(row: Row, width: int) -> bool:
    """A comment, or a row with text in few of the table's columns, or text in front of a narrower row."""
    filled = [cell for cell in row.cells if cell]
    if row.cells[0].startswith("#") and (len(row.cells) != width or row.cells[0].startswith("# ")):
        return True
    return not is_figure(filled[0]) and len(filled) < width and len(filled) <= max(2, width / 2)


def _are_surely_titles(rows: list[Row], n_titles: int, width: int) -> bool:
    """A spreadsheet pads a title to the table's width, so that it looks like a row with gaps."""
    sparse = [row for row in rows[:n_titles] if not _is_remark(row, width)]
    if not sparse:
        return True
    if width < 3 or any(any(map(is_figure, row.cells[2:])) or not row.cells[0] for row in sparse):
        return False
    if rows[n_titles].line > rows[n_titles - 1].line + 1:
        return True  # a blank row sets them apart
    body = rows[n_titles:]
    return all(not any(row.cells[1:]) and _is_header([row, *body]) == (True, True) for row in sparse)


def _is_remark(row: Row, width: int) -> bool:
    """A line that cannot be a row of the table."""
    return len(row.cells) != width and (len(row.cells) == 1 or row.cells[0].startswith("#"))


def _is_header(rows: list[Row]) -> tuple[bool, bool]:
    """Whether the first row is a header, and whether the evidence is clear."""
    first = rows[0].cells
    if len(rows) == 1:
        figures = any(map(is_figure, first))
        return not figures, figures
    votes = _vote(rows)
    if votes.word_over_numbers and not votes.number_over_numbers:
        return True, True
    if votes.number_over_numbers and not votes.recurring and _is_series(first):
        if votes.word_over_numbers or votes.novel:
            return True, votes.word_over_numbers > 0 or votes.number_over_numbers > 2
        if first[0] == "0" and not _fits_below(rows):  # pandas names columns 0, 1, 2
            return True, False
    if votes.word_over_numbers:
        header = votes.word_over_numbers + votes.novel > votes.recurring
        return header, header and votes.word_over_numbers >= votes.number_over_numbers
    if votes.number_over_numbers:
        return False, votes.recurring >= votes.novel
    if votes.recurring or votes.novel:
        return votes.novel > votes.recurring, not (votes.novel and votes.recurring)
    return True, _is_word_over_sentences(rows)


def _is_word_over_sentences(rows: list[Row]) -> bool:
    columns = zip(*(row.cells for row in rows if len(row.cells) == len(rows[0].cells)), strict=True)
    return any(
        name.isidentifier() and sum(" " in cell for cell in below) >= max(0.9 * len(below), 10)
        for name, *below in columns
    )


def _vote(rows: list[Row]) -> _Votes:
    votes = _Votes()
    body = [row.cells for row in rows[1:]]
    # Files that were joined end to end repeat their header, but seldom.
    if body.count(rows[0].cells) <= len(body) / 20:
        body = [cells for cells in body if cells != rows[0].cells]
    for position, cell in enumerate(rows[0].cells):
        below = [cells[position].casefold() for cells in body if position < len(cells)]
        below = [text for text in below if text not in MISSING_NUMBER]
        if not below or cell.casefold() in MISSING_NUMBER:
            continue
        others = [text for text in below if text != cell.casefold()][:50] or below
        if sum(map(is_figure, others)) >= 0.8 * len(others):
            if is_figure(cell):
                votes.number_over_numbers += 1
            elif cell.casefold() in below and rows[0].cells not in body:
                votes.recurring += 1
            else:
                votes.word_over_numbers += 1
        elif cell.casefold() in below:
            votes.recurring += 1
        elif len(set(below)) <= len(below) / 2:
            votes.novel += 1
    return votes


def _is_series(cells: list[str]) -> bool:
    """Whether the row's numbers rise in equal whole steps, as years or column numbers do."""
    figures = [cell for cell in cells if is_figure(cell)]
    if not all(cell.isdecimal() and len(cell) < 10 for cell in figures):
        return False
    steps = {int(b) - int(a) for a, b in pairwise(figures)}
    return steps == {1} or (len(steps) == 1 and len(figures) > 2 and min(steps) > 0)


def _fits_below(rows: list[Row]) -> bool:
    """Whether most of the first row's cells recur in their columns."""
    below = {pair for row in rows[1:] for pair in enumerate(row.cells)}
    return sum(pair in below for pair in enumerate(rows[0].cells)) > len(rows[0].cells) / 2


def _is_header_like(cells: list[str], like: Profile) -> bool | None:
    """Judge a row that lacks the training file's names by what stands where the training file has numbers."""
    names = positional_names(like, len(cells))
    if names is None:
        return None
    numeric = {column.name for column in like.columns if column.kind == "numeric"}
    filled = [c for name, c in zip(names, cells, strict=True) if name in numeric and c.casefold() not in MISSING_NUMBER]
    if not filled or (len(cells) > 2 and all(map(is_figure, cells)) and _is_series(cells)):
        return None
    return sum(map(is_figure, filled)) < len(filled) / 2
