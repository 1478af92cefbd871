"""Keirin: labelled data in, best model out.

The names in `__all__`, `keirin.plugins`, `keirin.callbacks` and `keirin.sklearn` are public. All else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from keirin.errors import InputError, JobError, KeirinError, ServerError

if TYPE_CHECKING:
    from keirin.model.estimator import Model, load
    from keirin.sdk.client import Client
    from keirin.sdk.fitting import fit
    from keirin.sdk.tuning import tune
    from keirin.tuning.run import Run

__all__ = ["Client", "InputError", "JobError", "KeirinError", "Model", "Run", "ServerError", "fit", "load", "tune"]

# Imported on first use: every command and service imports this package, and few need any of these.
_HOMES = {
    "Client": "keirin.sdk.client",
    "Model": "keirin.model.estimator",
    "Run": "keirin.tuning.run",
    "fit": "keirin.sdk.fitting",
    "load": "keirin.model.estimator",
    "tune": "keirin.sdk.tuning",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("keirin")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'keirin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
