"""Finds a user's function, in the process that is to run it."""

import inspect
import io
import os
import pickle
import sys
from collections.abc import Callable
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Any

from keirin.errors import InputError, quoted, suggest
from keirin.tuning import archive

PYTHON = "{}.{}".format(*sys.version_info)


def load(content: bytes, function: str, scratch: Path) -> Callable[..., Any]:
    """`function` is FILE.py:NAME or MODULE:NAME. Files that travelled are put into `scratch`, and run from there."""
    origin, pickled = archive.unpack(io.BytesIO(content), scratch)
    if origin.folder is None:
        scratch.mkdir(parents=True, exist_ok=True)
        os.chdir(scratch)
    folder = Path(origin.folder or scratch)
    sys.path[:0] = [str(folder), *origin.path]
    source, _, name = function.rpartition(":")
    sys.argv = [source]
    if pickled:
        if origin.python != PYTHON:
            problem = f"The function comes from Python {origin.python}, and the workers have {PYTHON}."
            raise InputError(f"{problem} Put it in a file, and give it as FILE.py:FUNCTION.")
        return _callable(pickle.loads(pickled), name)
    module = _script(folder / source) if source.endswith(".py") else import_module(source)
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        raise InputError(f"There is no function {quoted(name)}. {suggest(name, own) if own else ''}")
    return _callable(getattr(module, name), name)


def _script(path: Path) -> ModuleType:
    if not path.is_file() or (spec := util.spec_from_file_location(path.stem, path)) is None or spec.loader is None:
        raise InputError("There is no such file among those that were sent.")
    sys.path.insert(0, str(path.parent))
    module = util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)  # by which its classes are found again, as a DataLoader may need
    spec.loader.exec_module(module)
    return module


def _callable(found: Any, name: str) -> Callable[..., Any]:
    if not callable(found):
        raise InputError(f"{quoted(name)} is of type {type(found).__name__}, and not a function.")
    if inspect.isgeneratorfunction(found) or inspect.iscoroutinefunction(found):
        raise InputError(f"{quoted(name)} must be a plain function, with no `yield` or `async`.")
    try:
        inspect.signature(found).bind(None)
    except TypeError:
        raise InputError(f"{quoted(name)} must take one argument, the run.") from None
    function: Callable[..., Any] = found
    return function
