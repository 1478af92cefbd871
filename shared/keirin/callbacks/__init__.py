"""Callbacks that pause and resume a framework's own loop, or log a race. Each needs its framework installed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keirin.callbacks.hugging_face import HuggingFaceCallback
    from keirin.callbacks.lightning import LightningCallback
    from keirin.callbacks.mlflow import MlflowCallback

__all__ = ["HuggingFaceCallback", "LightningCallback", "MlflowCallback"]

_HOMES = {"HuggingFaceCallback": "hugging_face", "LightningCallback": "lightning", "MlflowCallback": "mlflow"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
