"""Opening a file and choosing its reader, by content alone: a stored upload has no name to go by."""

import gzip
import io
import zlib
from pathlib import Path

from keirin.data.profile import Profile
from keirin.data.reading.delimited import read_delimited
from keirin.data.reading.encoding import to_utf8
from keirin.data.reading.foreign import refuse_foreign_bytes, refuse_foreign_text
from keirin.data.reading.frame_file import FRAME_MARKER, read_frame_file
from keirin.data.table import Table
from keirin.errors import InputError, printable

MIB = 1 << 20
LARGEST_FILE = 2000 * MIB  # so that any column fits one Arrow string array
LARGEST_UNPACKED = 1024 * MIB
# No real table packs tighter than this, so a small file that does is refused before it fills memory.
TIGHTEST_PACKING = 200
ALWAYS_UNPACKED = 64 * MIB


def read_table(path: Path, *, source: str | None = None, like: Profile | None = None) -> Table:
    """Read a file that messages call `source`. For a test or prediction file, pass the training profile."""
    source = printable(source or path.name or str(path))
    content = _read_bytes(path, source)
    if content.startswith(b"\x1f\x8b"):
        content = _gunzip(content, source)
    if content.startswith(FRAME_MARKER):
        table = read_frame_file(content, source, like)
    else:
        refuse_foreign_bytes(content, source)
        text = to_utf8(content, source, like)
        del content
        refuse_foreign_text(text.utf8, source)
        table = read_delimited(text, source, like)
    if len(table) == 0 and like is None:
        raise InputError(f"{source} has a header but no rows. Export the data again.")
    return table


def _read_bytes(path: Path, source: str) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            if path.stat().st_size <= LARGEST_FILE:
                content = file.read() if path.is_file() else file.read(LARGEST_FILE + 1)
                if len(content) <= LARGEST_FILE:
                    return content
    except FileNotFoundError:
        raise InputError(f"{source} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{source} is a folder. Give a CSV or TSV file.") from None
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error.strerror}.") from error
    raise InputError(f"{source} is larger than the limit of {LARGEST_FILE // MIB:,} MiB. Use fewer rows.")


def _gunzip(packed: bytes, source: str) -> bytes:
    limit = min(LARGEST_UNPACKED, max(ALWAYS_UNPACKED, TIGHTEST_PACKING * len(packed)))
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
            while block := file.read(MIB):
                if unpacked.tell() + len(block) > limit:
                    raise InputError(
                        f"{source} unpacks to more than {limit // MIB:,} MiB, the limit for a gzip file of "
                        "its size. Unpack it first, or use fewer rows."
                    )
                unpacked.write(block)
    except EOFError:
        raise InputError(f"{source} is a truncated gzip file: it ends too early. Copy it again.") from None
    except (OSError, zlib.error) as error:
        raise InputError(f"{source} is a damaged gzip file ({error}). Copy or pack it again.") from error
    return unpacked.getvalue()
