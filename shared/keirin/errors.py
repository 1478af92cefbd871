"""The errors that users see, each with one message that names the cause and the place."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any


class KeirinError(Exception):
    """The base of every error that Keirin raises on purpose."""


class InputError(KeirinError, ValueError):
    """A file, spec or argument cannot be used. It is a `ValueError`. `fields` maps each bad field to its problem."""

    def __init__(self, message: str, *, fields: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.fields = dict(fields or {})

    @classmethod
    def at(cls, field: str, problem: str) -> "InputError":
        return cls(f"{field}: {problem}", fields={field: problem})


class UnavailableError(InputError):
    """A backbone or a library cannot be had on this machine, for now."""


class UnreadableError(Exception):
    """One file cannot be used. The message goes on from its name: "is empty"."""


class InputWarning(UserWarning):
    """Something in a file had to be guessed or left out."""


class JobError(KeirinError):
    """A job ended without a model. `job` is its record."""

    def __init__(self, job: Mapping[str, Any]) -> None:
        super().__init__(f"The job failed. {job['error']}" if job["error"] else f"The job was {job['status']}.")
        self.job = dict(job)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.job,), vars(self)


class ServerError(KeirinError):
    """The server refused a request or could not be reached. `status` is None if it never answered."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NotFoundError(KeirinError):
    """The owner has nothing under that id."""


class ConflictError(KeirinError):
    """The request does not fit the state that its subject is in."""


def warn_of(messages: Iterable[str], *, stacklevel: int) -> None:
    """`stacklevel` counts from the caller, as it does for `warnings.warn`."""
    for message in messages:
        warnings.warn(message, InputWarning, stacklevel=stacklevel + 1)


def quoted(text: object, *, longest: int = 60) -> str:
    """Show a user's text in a message: in quotes, on one line, shortened, control characters escaped."""
    shown = str(text)
    if len(shown) > longest:
        shown = shown[: longest - 1] + "…"
    import json  # here, as every command imports this module, even for --help

    return printable(json.dumps(shown, ensure_ascii=False))


def printable(text: str) -> str:
    """Escape whatever a terminal would obey rather than show."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def suggest(word: object, choices: Iterable[str], *, most: int = 20) -> str:
    """A sentence that names the choice that `word` may be a slip for, or else lists the choices."""
    import difflib

    names = list(choices)
    by_folded, typed = {name.casefold(): name for name in names}, str(word)[:200].casefold()
    for near in difflib.get_close_matches(typed, by_folded, n=5):
        if _may_be_slip(typed, near):
            return f"Did you mean {quoted(by_folded[near])}?"
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return f"Choose from {', '.join(quoted(name) for name in names[:most])}{more}."


def _may_be_slip(typed: str, meant: str) -> bool:
    """Shared letters alone are no sign of it: "tags" is no slip for "stages", nor "steps" for "stages"."""
    import difflib

    start_alike = typed[:3] == meant[:3]
    is_part = typed in meant.split("_") or meant in typed.split("_")
    n_shared = sum(block.size for block in difflib.SequenceMatcher(None, typed, meant).get_matching_blocks())
    longest = max(len(typed), len(meant))
    return start_alike or is_part or sorted(typed) == sorted(meant) or longest - n_shared <= max(longest // 4, 1)
