"""Puts off running a module that a library imports for purposes that Keirin seldom has.

The standard `LazyLoader` will not do: it runs a module at any look, and `inspect` looks at every module's `__file__`.
"""

import sys
from collections.abc import Collection, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


def defer(name: str, *, needed_by: Collection[str] = ()) -> None:
    """Once imported, it stays empty until something is asked of it, one of `needed_by` is imported, or `catch_up`."""
    if name not in sys.modules:
        sys.meta_path.insert(0, _Deferral(name, needed_by))


def catch_up() -> None:
    """Call this before running code that may count on what an import does on the side, such as a plugin."""
    for finder in list(sys.meta_path):
        if isinstance(finder, _Deferral):
            finder.end()


class _Deferral:
    """A finder and a loader, for the one module."""

    def __init__(self, name: str, needed_by: Collection[str]) -> None:
        self._name, self._needed_by = name, needed_by
        self._module: Any = None
        self._has_ended = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name in self._needed_by:
            self.end()
        if name != self._name or self._has_ended or (spec := PathFinder.find_spec(name, path)) is None:
            return None
        self._loader, spec.loader = spec.loader, self  # type: ignore[assignment]
        return spec

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        self._module, module.__getattr__ = module, self._attribute
        module.__loader__ = module.__spec__.loader = self._loader

    def end(self) -> None:
        module, self._module, self._has_ended = self._module, None, True
        if module:
            del module.__getattr__
            module.__loader__.exec_module(module)

    def _attribute(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self.end()
        return getattr(sys.modules[self._name], name)
