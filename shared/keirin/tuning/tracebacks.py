"""Finds the user's own line in a stack, and puts an exception into words."""

import inspect
import re
import site
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from keirin.errors import InputError, printable, quoted
from keirin.learning.memory import OUT_OF_MEMORY, is_out_of_memory

_KEIRIN = str(Path(__file__).parents[1])
_LIBRARIES = (_KEIRIN, sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_DUMPED_FRAME = re.compile(r'^  File "(.+)", line (\d+) in ', re.MULTILINE)


def is_users(file: str) -> bool:
    """Compiled modules name their sources by relative paths."""
    is_source = file.startswith(("/", "<ipython-input", "<stdin>", "<string>", "<python-input"))
    return is_source and not file.startswith(tuple(f"{folder}/" for folder in _LIBRARIES))


def users_line(frames: Iterable[tuple[str, int | None]]) -> str | None:
    """The first of these files and lines that is in no library. Generated code, as of a dataclass, comes last."""
    found = sorted((frame for frame in frames if is_users(frame[0])), key=lambda frame: frame[0] == "<string>")
    if not found:
        return None
    file, line = found[0]
    is_cell = re.match(r"<ipython-input|.*/ipykernel_\d+/", file)
    return f"{'a cell' if is_cell else Path(file).name}, line {line}"


def first_line(function: Any) -> str | None:
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)  # `func` is of a partial
    return users_line([(code.co_filename, code.co_firstlineno)]) if code else None


def line_in_dump(output: str) -> str | None:
    """In the stack that `faulthandler` has last printed, if any."""
    _, heading, stack = output.rpartition("(most recent call first):")
    return users_line((file, int(line)) for file, line in _DUMPED_FRAME.findall(stack)) if heading else None


def reason(error: BaseException, otherwise: str) -> str:
    """The user's line, or else `otherwise`, and what went wrong there."""
    frames: list[tuple[str, int | None]] = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno))
    return printable(f"{users_line(reversed(frames)) or otherwise}: {_in_words(error)}")


def has_users_frames(error: BaseException) -> bool:
    """If not, it is Keirin's own complaint, and its traceback would tell the user nothing."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
    return not isinstance(error, InputError) or any(map(is_users, files))


def formatted(error: BaseException) -> str:
    """As Python prints it, from the first frame that is not Keirin's or the import system's."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith((f"{_KEIRIN}/", "<frozen ")):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def _in_words(error: BaseException) -> str:
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    if isinstance(error, ModuleNotFoundError) and error.name:
        return f"the module {quoted(error.name)} is missing. Install its package where the workers run"
    if isinstance(error, SystemExit):
        return f"it called sys.exit({'' if error.code is None else repr(error.code)[:200]})"
    message = str(error.msg if isinstance(error, SyntaxError) else error).strip().partition("\n")[0][:300].rstrip(".")
    return message if isinstance(error, InputError) else f"{type(error).__name__}: {message}".removesuffix(": ")
