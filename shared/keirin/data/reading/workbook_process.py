"""A script that parses the workbook on its input, and prints JSON lines: which sheet it chose, then each column.

Calamine allocates a sheet's whole rectangle, and aborts if it cannot. One stray cell far from the table can ask
for gigabytes, so it gets a process of its own. This imports nothing from Keirin, so as to start quickly.
"""

import io
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

_BYTES_PER_CELL = 160


def main(most_cells: int) -> None:
    with suppress(ImportError):  # Windows has no such limits
        _limit_memory((1 << 30) + _BYTES_PER_CELL * most_cells)
    try:
        lines = [json.dumps(item) for item in _read(sys.stdin.buffer.read(), most_cells)]
    except BaseException as error:  # a panic in Rust is no Exception
        lines = [json.dumps({"problem": _problem(error)})]
    print(*lines, sep="\n")


def _limit_memory(n_bytes: int) -> None:
    import resource

    for limit, value in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, n_bytes)):
        with suppress(OSError, ValueError):  # a lower limit holds already, or the system has none
            resource.setrlimit(limit, (value, value))


def _problem(error: BaseException) -> str:
    if isinstance(error, PasswordError):
        return "password"
    return "large" if isinstance(error, MemoryError) or "Cell limit" in str(error) else "damaged"


def _read(content: bytes, most_cells: int) -> Iterator[Any]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    largest, names = None, []
    for entry in book.sheets_metadata:
        if entry.typ != SheetTypeEnum.WorkSheet or entry.visible != SheetVisibleEnum.Visible:
            continue
        sheet = book.get_sheet_by_name(entry.name)
        if sheet.end is None:
            continue
        if (sheet.end[0] + 1) * sheet.width > most_cells:
            raise MemoryError
        names.append(sheet.name)
        if largest is None or sheet.height * sheet.width > largest.height * largest.width:
            largest = sheet
    if largest is None or largest.start is None:
        yield {"problem": "empty"}
        return
    yield {"sheet": largest.name, "others": [name for name in names if name != largest.name]}
    above = [""] * largest.start[0]  # so that rows keep their numbers
    yield from (above + _plain(cells) for cells in zip(*largest.to_python(), strict=True))


def _plain(cells: Sequence[Any]) -> list[Any]:
    has_times = datetime in set(map(type, cells))
    return [cell if type(cell) in (str, float, int) else _text(cell, has_times) for cell in cells]


def _text(cell: Any, has_times: bool) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if has_times and type(cell) is date:  # calamine gives midnight as a date
        return str(datetime.combine(cell, time()))
    return str(cell)


if __name__ == "__main__":
    main(int(sys.argv[1]))
