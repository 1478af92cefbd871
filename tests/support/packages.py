"""Spares pip the download, unpacking and compiling of what this environment already has."""

import os
from contextlib import suppress
from importlib.metadata import distribution
from importlib.util import cache_from_source
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def lend(requirements, venv):
    """Put these packages, all that they require and nothing else into the venv, as links to this environment's files.

    pip still checks their versions, and an import that nobody declared still fails there.
    """
    (site,) = venv.glob("lib/*/site-packages")
    for package in map(distribution, _closure(requirements)):
        files = {str(file) for file in package.files if file.parts[0] != ".."}
        files |= {cache_from_source(file) for file in files if file.endswith(".py")}
        for folder in {file.rpartition("/")[0] for file in files}:
            (site / folder).mkdir(parents=True, exist_ok=True)
        for file in files:
            with suppress(FileNotFoundError, FileExistsError):  # it is not compiled, or two packages have it
                _link(Path(package.locate_file(file)), site / file)


def _closure(requirements):
    seen, waiting = set(), [(text, "") for text in requirements]
    while waiting:
        text, extra_of_asker = waiting.pop()
        wanted = Requirement(text)
        if wanted.marker is None or wanted.marker.evaluate({"extra": extra_of_asker}):
            name = canonicalize_name(wanted.name)
            for extra in {"", *wanted.extras}:
                if (name, extra) not in seen:
                    seen.add((name, extra))
                    waiting += [(text, extra) for text in distribution(name).requires or ()]
    return {name for name, _ in seen}


def _link(source, target):
    """File by file, so that whatever pip removes there stays here."""
    try:
        os.link(source, target)
    except (FileNotFoundError, FileExistsError):
        raise
    except OSError:  # another file system
        target.symlink_to(source.resolve(strict=True))
