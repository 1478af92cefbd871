"""The objects that were given to `run.epochs`: saves them, and puts a saved state back into new ones.

An object that the loop changed in place is restored in place, so every variable that refers to it sees the state. One
that the loop put in another's place, as in `state["best"] = w.copy()`, takes that place again.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from keirin import tensorfile
from keirin.errors import InputError
from keirin.tuning import state_file, stateful

_MUTABLE = (dict, list, deque, set, np.ndarray, torch.Tensor)


class Kept:
    def __init__(self, objects: Mapping[str, Any]) -> None:
        self._objects = {name: value for name, value in objects.items() if value is not None}
        self._first = dict(_parts(self._objects, ""))  # by path, as the set-up made them
        for name, value in self._objects.items():
            if isinstance(value, dict) and value.keys() == {"state", "param_groups"}:
                raise InputError(f"{name} is a copy of an optimiser's state. Pass the optimiser, not its state_dict().")
            if not any(_parts(value, "")):
                advice = f'Put it in a dict, as in run.epochs(state={{"{name}": …}}), and use it from there.'
                if not isinstance(value, int | float | str | tuple | np.generic):
                    advice = "Give it state_dict and load_state_dict methods, or keep its arrays in a dict."
                raise InputError(f"{name}, of type {type(value).__name__}, cannot be restored in place. {advice}")
        self._settings = {
            path: number
            for at, value in self._first.items()
            if hasattr(value, "state_dict") and not isinstance(value, torch.nn.Module)
            for path, number in _floats(value.state_dict(), at)
        }

    def dumps(self, **header: Any) -> bytes:
        parts = dict(_parts(self._objects, ""))
        return state_file.dumps(
            self._state(self._objects, ""),
            replaced=[path for path, value in parts.items() if self._first.get(path) is not value],
            modes={path: stateful.modes(net) for path, net in parts.items() if isinstance(net, torch.nn.Module)},
            settings=self._settings,
            **header,
        )

    def restore(self, content: bytes, device: str, *, has_new_params: bool) -> None:
        header, saved = tensorfile.header_of("state", content), state_file.loads(content, device)
        if saved.keys() != self._objects.keys():
            before, now = (", ".join(names) or "nothing" for names in (saved, self._objects))
            raise InputError(f"run.epochs is given {now}, and was given {before} when the state was saved.")
        changes = {
            path: (old, new)
            for path, old in header["settings"].items()
            if has_new_params and (new := self._settings.get(path, old)) != old
        }
        self._restored(saved, "", set(header["replaced"]), changes)
        for path, modes in header["modes"].items():
            stateful.set_modes(self._first[path], modes)

    def _state(self, value: Any, path: str) -> Any:
        if access := stateful.access(value):
            if path not in self._first:
                problem = f"{path[1:]} was made after the loop began, so there would be nothing to restore it into."
                raise InputError(f"{problem} Make it before, or keep a copy of its state_dict().")
            return access.get()
        return _mapped(value, path, self._state)

    def _restored(self, saved: Any, path: str, replaced: set[str], changes: Mapping[str, tuple[float, float]]) -> Any:
        first = self._first.get(path)
        if access := stateful.access(first):
            access.set(_perturbed(saved, path, changes) if changes else saved)
            return first
        saved = _mapped(saved, path, lambda item, at: self._restored(item, at, replaced, changes))
        if first is None or path in replaced:
            return saved
        if isinstance(first, torch.Tensor):
            first.data = saved if first.shape != saved.shape else first.data.copy_(saved)
        elif isinstance(first, np.ndarray):
            if first.flags.writeable:
                first[...] = saved
        else:
            first.clear()
            (first.update if isinstance(first, dict | set) else first.extend)(saved)
        return first


def _children(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict):
        return iter(value.items())
    return enumerate(value if type(value) in (list, tuple) else ())


def _mapped(value: Any, path: str, change: Any) -> Any:
    """A container with its items changed. It is the same one if none of them is."""
    items = [(key, item, change(item, f"{path}.{key}")) for key, item in _children(value)]
    if all(old is new for _, old, new in items):
        return value
    return {key: new for key, _, new in items} if isinstance(value, dict) else type(value)(new for _, _, new in items)


def _parts(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """All within `value` that can change in place, each with its path."""
    if isinstance(value, float | int | str):
        return
    is_stateful = stateful.access(value) is not None
    if is_stateful or isinstance(value, _MUTABLE):
        yield path, value
    for key, item in () if is_stateful else _children(value):
        yield from _parts(item, f"{path}.{key}")


def _floats(value: Any, path: str) -> Iterator[tuple[str, float]]:
    if isinstance(value, float) and math.isfinite(value):
        yield path, float(value)
    for key, item in _children(value):
        yield from _floats(item, f"{path}.{key}")


def _perturbed(saved: Any, path: str, changes: Mapping[str, tuple[float, float]]) -> Any:
    """pbt: an optimiser's or a scheduler's state holds its settings, which would undo those of the new parameters.

    So where the new set-up differs from the old, the saved number changes by the same factor.
    """
    if path in changes and isinstance(saved, float):
        old, new = changes[path]
        return new if saved == old or not old else saved * new / old
    return _mapped(saved, path, lambda item, at: _perturbed(item, at, changes))
