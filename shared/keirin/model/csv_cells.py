"""Users' text in a CSV file that a spreadsheet may open, or a terminal show."""

import re

_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?%?")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def as_text(cell: str) -> str:
    """With a quote in front if it would be run as a formula. A number, or signs alone, would not."""
    plain = cell.strip()
    is_formula = plain.startswith(("=", "+", "-", "@")) and plain.strip("=+-@") and not _NUMBER.fullmatch(plain)
    return without_controls(f"'{cell}" if is_formula else cell)


def without_controls(cell: str) -> str:
    """With whatever a terminal would obey spelled out, but for tabs and line breaks."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", cell)
