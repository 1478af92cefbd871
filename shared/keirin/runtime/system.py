"""What differs between operating systems."""

import sys
from importlib.util import find_spec

from keirin.errors import InputError

IS_MAC = sys.platform == "darwin"


def can_fork() -> bool:
    """Whether a forked process may go on without an exec. Metal and the Objective-C runtime do not survive that."""
    return not IS_MAC


def is_posix() -> bool:
    return find_spec("fcntl") is not None


def require_posix(what: str) -> None:
    if not is_posix():
        raise InputError(f"{what} needs Linux or macOS. On Windows, use WSL.")
