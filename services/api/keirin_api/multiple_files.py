"""Makes one upload of the files that a request holds."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from werkzeug.datastructures import FileStorage

from keirin.data.files.listing.write_tar import pack_files
from keirin_api.context import current_store


@contextmanager
def packed(files: Sequence[FileStorage]) -> Iterator[FileStorage]:
    with tempfile.TemporaryFile(dir=current_store().settings.folder("tmp")) as archive:
        pack_files(((file.filename or "the upload", file.stream) for file in files), archive)
        archive.seek(0)
        yield FileStorage(archive, "the upload")
