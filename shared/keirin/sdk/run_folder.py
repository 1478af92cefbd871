"""The private home of one `fit` or `tune`, from which an interrupted run goes on.

It is private because its workers would otherwise take on the jobs of a shared database. To go on, `fit` repeats its
requests with their `Idempotency-Key`, and gets back the dataset and the job that it had made.
"""

import hashlib
import json
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from keirin.errors import InputError, JobError, KeirinError
from keirin.runtime.stack import exclusive
from keirin.settings import Settings

_UNDER_WAY = "under-way"  # holds the job's id
_KEY_VERSION = "2-"  # version 1 had no prefix


@contextmanager
def claimed(settings: Settings, what: Sequence[Any], files: Sequence[Path | None]) -> Iterator[Path]:
    """A folder named after the settings and the data. It is kept only while there is something to go on with."""
    described = json.dumps([*what, *map(_digest, files)], sort_keys=True, default=str)
    name = hashlib.sha256(described.encode()).hexdigest()[:16]
    settings.check_home()
    for twin in count():  # the same fit may be running more than once
        folder = settings.folder("fits", f"{name}-{twin}")
        with exclusive(folder) as is_ours:
            if not is_ours:
                continue
            try:
                yield folder
            except (InputError, JobError) as error:
                if isinstance(error, JobError) or not (folder / _UNDER_WAY).exists():
                    shutil.rmtree(folder)
                raise
            except (KeirinError, OSError):
                settings.check_home()  # if that has filled up meanwhile, it is the cause
                raise
            shutil.rmtree(folder)
            return


def note_job(home: Path, job_id: str) -> None:
    (home / _UNDER_WAY).write_text(job_id)


def noted_job(home: Path) -> str | None:
    return (home / _UNDER_WAY).read_text() if (home / _UNDER_WAY).exists() else None


def start_over(home: Path) -> str | None:
    """Empty the folder, and return the id of the job that it would have gone on with."""
    job_id = noted_job(home)
    for path in home.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return job_id


def request_key(home: Path) -> str:
    """Sent again, it makes the API return the dataset and the job that it made the first time."""
    path = home / "idempotency-key"
    if not path.exists() or not path.read_text():
        path.write_text(_KEY_VERSION + secrets.token_hex(16))
    return path.read_text()


def is_from_before_refits(key: str) -> bool:
    """Such a run must repeat the upload that it made then, which gave folds to longer tables."""
    return not key.startswith(_KEY_VERSION)


def _digest(path: Path | None) -> str | None:
    if path is None:
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
