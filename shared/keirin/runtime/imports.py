"""Imports that need care. What makes them quicker is for Keirin's own processes, and never for a user's program."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from keirin.errors import InputError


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


def torch_without_compiler() -> None:
    """Call this before torch is imported. On CUDA it would build some eager kernels with Triton, which needs gcc."""
    os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")


@contextmanager
def needing_openmp() -> Iterator[None]:
    """Around the import of LightGBM, whose wheels leave that library to the system."""
    try:
        yield
    except OSError as error:
        advice = "brew install libomp" if sys.platform == "darwin" else "apt install libgomp1"
        raise InputError(f"LightGBM cannot be loaded; it needs OpenMP (`{advice}`)") from error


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
