"""The pieces of a page. A block is a heading, a paragraph, a table or a piece of code."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

MARK = "<!-- `make docs` writes this page from the code. Change the code, or docs/generate. -->"


def page(blocks: Iterable[str]) -> str:
    return "\n\n".join([MARK, *filter(None, blocks)]) + "\n"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Less the columns that are empty throughout."""
    cells = [[" ".join(cell.split()).replace("|", "&#124;") for cell in row] for row in rows]
    used = [place for place in range(len(header)) if any(row[place] for row in cells)]
    lines = [header, ["---"] * len(header), *cells] if cells else []
    return "\n".join(f"| {' | '.join(line[place] for place in used)} |" for line in lines)


def value(given: Any) -> str:
    """As a spec would have it. Nothing, if it is null or empty."""
    if given is None or given in ([], (), {}):
        return ""
    return f"`{given if isinstance(given, str) else json.dumps(given)}`"


def listed(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)
