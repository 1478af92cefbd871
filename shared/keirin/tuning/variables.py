"""For `--check`: a fingerprint of each variable of a function that stands between two epochs, and of its module."""

import hashlib
import sys
import traceback
from collections.abc import Iterator
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any

import torch

from keirin.tuning import state_file, stateful, tracebacks
from keirin.tuning.run import Run

_DEEPEST = 3
_MOST_ITEMS = 200  # of a container of objects
_UNCHANGING = (type, ModuleType, FunctionType, MethodType, Run)


def fingerprints() -> dict[str, dict[str, Any]]:
    """By name, each with a `digest`, its `type`, and whether it `is_stateful`, as an optimiser is."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    frames = [frame for frame in frames if tracebacks.is_users(frame.f_code.co_filename)]
    scopes = [*(frame.f_locals for frame in frames), *(frame.f_globals for frame in frames)]
    level = [(name, value) for scope in scopes for name, value in scope.items() if not name.startswith("_")]
    found: dict[str, dict[str, Any]] = {}
    seen: dict[int, Any] = {}
    for _ in range(_DEEPEST):  # level by level, so that an object goes by its shortest name
        below: list[tuple[str, Any]] = []
        for name, value in level:
            is_repeat = id(value) in seen and not isinstance(value, int | float | str | None)
            if is_repeat or name in found or isinstance(value, _UNCHANGING):
                continue
            seen[id(value)], access = value, stateful.access(value)
            if digest := _digest(value, access):
                found[name] = {"digest": digest, "type": type(value).__name__, "is_stateful": access is not None}
            if not digest or isinstance(value, torch.nn.Module):
                below += _members(name, value)
        level = below
    return found


def _digest(value: Any, access: stateful.Access | None) -> str | None:
    try:
        return hashlib.sha256(state_file.dumps({"": access.get() if access else value})).hexdigest()
    except Exception:  # it is of no kind that could be kept, or its own state_dict fails
        return None


def _members(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        yield from ((f"{name}[{key!r}]", item) for key, item in islice(items, _MOST_ITEMS))
        return
    if isinstance(value, torch.utils.data.DataLoader) and value.persistent_workers:
        yield f"{name}'s persistent workers", getattr(value, "_iterator", None) is None
    for key, member in getattr(value, "__dict__", {}).items():
        if not key.startswith("_"):
            yield f"{name}.{key}", member
