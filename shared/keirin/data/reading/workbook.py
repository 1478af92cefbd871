"""Reading a sheet of an Excel or OpenDocument workbook, by the rules for the CSV file that it would save as."""

import io
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv

from keirin.data.cells.table import Table
from keirin.data.files.listing import zips
from keirin.data.profile import Profile
from keirin.data.reading.delimited import read_delimited
from keirin.data.reading.lines import Dialect
from keirin.data.reading.objects import text_column
from keirin.data.reading.scratch import read_at, size_of, spool
from keirin.data.reading.text import Text
from keirin.errors import InputError, quoted

MOST_CELLS = 50_000_000
# A filled cell takes a byte or more of the file, so a sheet that spans far more is nearly empty.
_CELLS_PER_BYTE, _ALWAYS_READ = 20, 2_000_000
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_PARSER = Path(__file__).with_name("workbook_process.py")
_PROBLEMS = {
    "password": "is a workbook with a password. Save it without one.",
    "damaged": "is a damaged workbook, or an Office file of another kind. Save the table again, or as CSV.",
    "empty": "is a workbook whose visible sheets are empty. Export the data again.",
    "large": (
        "is damaged, or has a sheet that spans more than {most:,} cells, the limit for a workbook of its size. "
        "Delete any stray cells far from the table, or save it as CSV."
    ),
}


def is_workbook(head: bytes) -> bool:
    """Any zip file that is no workbook has been unpacked by now."""
    return head.startswith((_COMPOUND_FILE, *zips.SIGNATURES))


def read_workbook(file: IO[bytes], source: str, like: Profile | None, stack: ExitStack) -> Table:
    most = min(max(_CELLS_PER_BYTE * size_of(file), _ALWAYS_READ), MOST_CELLS)
    output = _parse(file, most)
    found = json.loads(output.readline())
    if "problem" in found:
        raise InputError(f"{source} {_PROBLEMS[found['problem']].format(most=most)}")
    columns = [
        text_column(json.loads(line), name=f"column_{number}", mark=".", source=source)[0]
        for number, line in enumerate(output, start=1)
    ]
    table = read_delimited(Text(spool(_as_csv(columns), stack), "utf-8"), source, like, dialect=Dialect(","))
    record: dict[str, Any] = {key: value for key, value in table.format.items() if key not in ("encoding", "separator")}
    warnings = []
    if others := found["others"]:
        warnings.append(
            f"{source}: only its largest sheet, {quoted(found['sheet'])}, is read, and not "
            f"{', '.join(map(quoted, others[:5]))}{', …' * (len(others) > 5)}. To use another, save it by itself."
        )
    return replace(
        table, format=record | {"type": "excel", "sheet": found["sheet"]}, warnings=(*warnings, *table.warnings)
    )


def _parse(file: IO[bytes], most_cells: int) -> IO[bytes]:
    command = [sys.executable, "-P", str(_PARSER), str(most_cells)]
    done = subprocess.run(command, input=read_at(file, 0), capture_output=True, check=False)
    if done.returncode < 0:
        return io.BytesIO(b'{"problem": "large"}')
    if done.returncode:
        raise RuntimeError(f"The workbook parser failed: {done.stderr.decode(errors='replace')[-1000:]}")
    return io.BytesIO(done.stdout)


def _as_csv(columns: list[pa.Array]) -> Iterator[bytes]:
    for batch in pa.Table.from_arrays(columns, names=[""] * len(columns)).to_batches(10_000):
        block = io.BytesIO()
        pyarrow.csv.write_csv(batch, block, pyarrow.csv.WriteOptions(include_header=False))
        yield block.getvalue()
