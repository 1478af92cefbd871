"""The one call that tells which encoding some bytes of text are in."""

import re
import unicodedata

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# What spreadsheets save in. Each rarer candidate would win some small tables that belong to one of these.
_CODE_PAGES = (*(f"cp{n}" for n in (*range(1250, 1258), 874, 932, 949)), "gb18030", "big5", "mac-roman")
# Models record these names, so they must not follow the library's.
_RECORDED_AS = {"ascii": "utf-8", "utf-8-sig": "utf-8", "big5hkscs": "cp950"}
_WORDS = re.compile(rb"[^,;\t\r\n0-9]+")


def detect_encoding(sample: bytes, *, only_unicode: bool = False) -> str | None:
    """The name of a codec that leaves a byte-order mark in the text, or None if no encoding fits."""
    import chardet  # here, as the API's image goes without it

    if 0 not in sample:  # UTF-16 and UTF-32 cannot be cut at single bytes
        # The detector expects prose, and a table's numbers and repeats would drown its few words.
        # Of six separators that were tried, this one gave the fewest wrong guesses.
        sample = b" ,".join(dict.fromkeys(_WORDS.findall(sample)))
    among = _UNICODE if only_unicode else _UNICODE + _CODE_PAGES
    name = chardet.detect(sample, include_encodings=among, compat_names=False, no_match_encoding=None)["encoding"]
    if name in ("utf-16", "utf-32"):
        return f"{name}-le" if sample.startswith(b"\xff") else f"{name}-be"
    return name and _RECORDED_AS.get(name, name)


def as_text(content: bytes) -> str:
    """The whole of a small file, such as a spec."""
    return content.decode(detect_encoding(content) or "utf-8", errors="replace").removeprefix("\ufeff")


def evened(cell: str) -> str:
    """Less what only follows from how a file was saved."""
    return unicodedata.normalize("NFC", cell).replace("\r\n", "\n").replace("\r", "\n").replace("\u00a0", " ")
