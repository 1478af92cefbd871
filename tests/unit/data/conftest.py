from pathlib import Path

import pytest

from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table

PUBLIC_DATA = Path(__file__).resolve().parents[4] / "shared" / "data"


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read text or bytes from a file with no extension, which messages call data.csv."""
    path = tmp_path_factory.mktemp("tables") / "blob"

    def read(content, like=None, encoding=None):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, source="data.csv", like=like, encoding=encoding)

    return read


@pytest.fixture(scope="session")
def table_of(read):
    """A table of 60 rows, in which each column's cells repeat as often as it takes."""

    def table_of(rows=60, **columns):
        lines = [[str(cells[row % len(cells)]) for cells in map(list, columns.values())] for row in range(rows)]
        return read("".join('"' + '","'.join(cells) + '"\n' for cells in [list(columns), *lines]))

    return table_of


@pytest.fixture(scope="session")
def trained(read):
    """The profile of a file with semicolons and decimal commas: size, colour, ripe, and the label grade."""
    rows = (f"{i},5;{['Red', 'Café', '3'][i % 3]};{['yes', 'no'][i % 2]};{'AB'[i % 2]}\n" for i in range(30))
    return describe(read("size;colour;ripe;grade\n" + "".join(rows)))


@pytest.fixture(scope="session")
def public_data():
    if not PUBLIC_DATA.is_dir():
        pytest.skip("it needs outside data, which no clone has: ../shared/data")
    return PUBLIC_DATA
