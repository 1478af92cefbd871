"""Which files of a script's folder are its code."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from keirin import limits
from keirin.data.charsets import as_text
from keirin.errors import InputError
from keirin.model.folder import own_files
from keirin.settings import Settings

_Rule = tuple[Path, GitIgnoreSpec]  # a .gitignore, with its folder


def sources(folder: Path) -> dict[str, Path]:
    """The modules and packages that can be imported from it, by their relative paths. The folder may hold anything."""
    packages = [init.parent for init in folder.glob("*/__init__.py")]
    paths = [*folder.glob("*.py"), *(path for package in packages for path in package.rglob("*.py"))]
    return {
        path.relative_to(folder).as_posix(): path
        for path in sorted(paths)
        if os.access(path, os.R_OK) and path.is_file()
    }


def travelling(folder: Path) -> dict[str, Path]:
    """All but what git ignores, what is hidden, virtual environments, and what Keirin has written."""
    repository = next((above for above in (folder, *folder.parents) if (above / ".git").exists()), folder)
    above = [path for path in reversed(folder.parents) if path.is_relative_to(repository)]
    rules = [rule for path in above for rule in _rules(path)]
    if any(_is_ignored(path, rules) for path in [*above, folder][1:]):  # those rules are not meant for this folder
        rules = []
    files: dict[str, Path] = {}
    for path in _walk(folder, rules, Settings.from_environment().home.resolve()):
        files[path.relative_to(folder).as_posix()] = path
        if len(files) > limits.CODE_FILES:
            raise InputError(f"{folder} has over {limits.CODE_FILES:,} files to send. List data in its .gitignore.")
    return files


def check_size(files: Mapping[str, Path], n_pickled: int) -> None:
    sizes = Counter[str]()
    for name, path in files.items():
        sizes[name.partition("/")[0]] += path.stat().st_size
    if sizes.total() + n_pickled <= limits.CODE_BYTES:
        return
    problem = (
        f"The code takes {(sizes.total() + n_pickled) / 2**20:,.0f} MiB, and the limit is {limits.CODE_BYTES >> 20}."
    )
    if n_pickled > sizes.total():
        advice = "Most is data that the function refers to. Put the function in a module, which loads the data itself."
    else:
        advice = f"The largest part is {sizes.most_common(1)[0][0]}. List it in .gitignore, and let workers fetch it."
    raise InputError(f"{problem} {advice}")


def _walk(folder: Path, rules: Sequence[_Rule], home: Path) -> Iterator[Path]:
    rules = [*rules, *_rules(folder)]
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot be sent: {error.strerror}. List it in .gitignore.") from None
    for path in paths:
        if path.name.startswith(".") or path.name == "__pycache__" or _is_ignored(path, rules):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not (path.is_symlink() or path == home or _is_generated(path)):
            yield from _walk(path, rules, home)


def _is_generated(folder: Path) -> bool:
    is_environment = os.path.lexists(folder / "pyvenv.cfg") or os.path.lexists(folder / "conda-meta")
    return is_environment or (os.access(folder, os.X_OK) and own_files(folder, "result") is not None)


def _rules(folder: Path) -> list[_Rule]:
    file = folder / ".gitignore"
    if not os.access(file, os.R_OK) or not file.is_file():
        return []
    try:
        return [(folder, GitIgnoreSpec.from_lines(as_text(file.read_bytes()).splitlines()))]
    except ValueError as error:
        raise InputError(f"{file}: {error}.") from None


def _is_ignored(path: Path, rules: Sequence[_Rule]) -> bool:
    """The nearest .gitignore that says anything of it decides."""
    ending = "/" if path.is_dir() else ""
    verdicts = (
        patterns.check_file(path.relative_to(folder).as_posix() + ending).include
        for folder, patterns in reversed(rules)
        if folder in path.parents
    )
    return next((verdict for verdict in verdicts if verdict is not None), False)
