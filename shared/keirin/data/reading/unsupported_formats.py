"""Recognising files that Keirin does not read, so as to refuse them by their proper name."""

import re

from keirin.errors import InputError

_EXPORT = "Save the table as CSV."
_UNPACK = "Unpack it and give the CSV file inside, or the folder of classes."
_BINARY = (
    (rb"ARROW1\x00", "an Arrow file", _EXPORT),
    (rb"SQLite format 3\x00", "an SQLite database", _EXPORT),
    (rb"\x93NUMPY", "a NumPy file", _EXPORT),
    (rb"\x89HDF", "an HDF5 file", _EXPORT),
    (rb"\x80[\x02-\x05]", "a pickle", _EXPORT),
    (rb"%PDF-", "a PDF document", _EXPORT),
    (rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a", "a compressed archive", _UNPACK),
)
_TAR = re.compile(rb".{257}ustar[\x00 ]", re.DOTALL)
_IMAGE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0{4}|II\*\0|MM\0\*|RIFF.{4}WEBP|.{4}ftyp(?:avif|hei[cx]|mif1)", re.DOTALL
)
_TEXT = (
    (rb"(?i)\s*<(?:\?xml|!doctype|html|table)\b", "an HTML or XML document", _EXPORT),
    (rb"(?i)(?:%[^\n]*\n|\s)*@relation\b", "an ARFF file", _EXPORT),
    (rb"version https://git-lfs", "a Git LFS pointer", "Run `git lfs pull` to fetch the data."),
)
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1f]")


def refuse_foreign_bytes(content: bytes, source: str) -> None:
    if _IMAGE.match(content):
        raise InputError(
            f"{source} is an image, not a table. To train on images, give a folder or zip with a folder for each class."
        )
    if _TAR.match(content):
        raise InputError(f"{source} is a tar archive, not a table. Unpack it and give the file that holds the table.")
    _refuse(content[:4096], _BINARY, source)


def refuse_foreign_text(head: bytes, source: str) -> None:
    if looks_binary(head):
        raise binary_file(source)
    _refuse(head, _TEXT, source)


def looks_binary(head: bytes) -> bool:
    """Text holds the odd control character, and fixed-width exports pad with NULs."""
    return len(_CONTROL.findall(head)) > len(head) / 50 or head.count(0) > len(head) / 2


def binary_file(source: str) -> InputError:
    return InputError(f"{source} is a binary file, not a table of text. Give a CSV or TSV file.")


def _refuse(head: bytes, signatures: tuple[tuple[bytes, str, str], ...], source: str) -> None:
    for pattern, what, advice in signatures:
        if re.match(pattern, head, re.DOTALL):
            raise InputError(f"{source} is {what}, which Keirin does not read. {advice}")
