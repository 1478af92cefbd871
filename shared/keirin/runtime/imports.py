"""Quicker imports, for Keirin's own processes. None of this may happen to a user's program."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import FrameType, ModuleType


@contextmanager
def gc_frozen() -> Iterator[None]:
    """What is made meanwhile lives as long as the process, so the collector need never walk it, now or later.

    Nor does it walk what was there before, so a cycle among that is never freed. Keep this out of whatever repeats.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


@contextmanager
def hiding(*packages: str) -> Iterator[None]:
    """For a library that imports these if it can, though Keirin uses none of what it does with them."""

    class Refusal:
        def find_spec(self, name: str, *_: object, **__: object) -> None:
            if name in packages:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)

    sys.meta_path.insert(0, refusal := Refusal())
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)


def blas_without_spinning() -> None:
    """Call this before NumPy is imported. Otherwise each thread of its OpenBLAS spins for a tenth of a second.

    It does so at the import and after every large product, on a core that another process needs.
    """
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # 2 ** 18 cycles


@contextmanager
def naming_frames_quickly() -> Iterator[None]:
    """torch's import asks `inspect` for a frame's module, which resolves the path of every module to find it."""
    import inspect

    searching = inspect.getmodule

    def getmodule(subject: object, filename: str | None = None) -> ModuleType | None:
        named = sys.modules.get(subject.f_globals.get("__name__", "")) if isinstance(subject, FrameType) else None
        return named or searching(subject, filename)

    inspect.getmodule = getmodule  # type: ignore[assignment]
    try:
        yield
    finally:
        inspect.getmodule = searching


@cache
def arrow_without_pandas() -> None:
    """Arrow looks for pandas once, at its first conversion, and importing that takes longer than reading a table."""
    with gc_frozen(), hiding("pandas"):
        import pyarrow as pa

        pa.array([0]).to_numpy()


@cache
def lightgbm_alone() -> None:
    """Its wrappers for other libraries make it several times slower to import. If it is broken, its user will say."""
    if "lightgbm" not in sys.modules:
        with gc_frozen(), hiding("sklearn", "pandas", "matplotlib", "dask"), suppress(OSError):
            import lightgbm  # noqa: F401
