"""Pickles a function that may have no file, as in a notebook, with all of its module that it refers to."""

import hashlib
import io
import re
import sys
import warnings
from collections.abc import Callable
from types import CodeType
from typing import Any

import cloudpickle

from keirin.errors import InputError


def pickled(function: Callable[..., Any]) -> bytes:
    try:
        _WithFileNames(file := io.BytesIO()).dump(function)
    except Exception as error:  # any object that it refers to may refuse, in its own way
        advice = "Make that object within the function, or give the function as FILE.py:FUNCTION."
        raise InputError(f"The function refers to something that cannot be sent ({error}). {advice}") from None
    return file.getvalue()


def fingerprint(function: Callable[..., Any]) -> str:
    """The same whenever the program is run again and nothing has changed, which its pickle is not."""
    _Steady(file := io.BytesIO()).dump(function)
    return hashlib.sha256(file.getbuffer()).hexdigest()


class _WithFileNames(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle leaves them out, and a traceback would then not say where the user's line is."""

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, CodeType):
            return super().reducer_override(value)
        make, parts = self.dispatch_table[CodeType](value)
        return make, tuple(value.co_filename if part == "<dynamic-code>" else part for part in parts)


class _Steady(cloudpickle.Pickler):  # type: ignore[misc]
    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, str):  # cloudpickle gives each class a random id
            return "-" if re.fullmatch(r"[0-9a-f]{32}", value) else None
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.storage.TypedStorage | torch.UntypedStorage):
            with warnings.catch_warnings(action="ignore"):  # of TypedStorage, which torch itself hands to a pickler
                storage = value.untyped()  # which it would pickle by its address
            raw = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
            return hashlib.sha256(raw.cpu().numpy()).digest()
        return None
