"""Users' text in a CSV file that a spreadsheet may open."""

import re

_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?%?")


def as_text(cell: str) -> str:
    """With a quote in front if it would be run as a formula. A number, or signs alone, would not."""
    plain = cell.strip()
    is_formula = plain.startswith(("=", "+", "-", "@")) and plain.strip("=+-@") and not _NUMBER.fullmatch(plain)
    return f"'{cell}" if is_formula else cell
