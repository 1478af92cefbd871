"""What a path in a folder or archive says: whether it is safe, and whether it names data, a note or litter."""

import re
import unicodedata
from collections.abc import Sequence

from keirin.errors import InputError, quoted

LONGEST = 1024
DEEPEST = 64

LITTER = re.compile(r"(?:^|/)(?:__MACOSX/|@eaDir/|\.[^./]|~\$|thumbs\.db$|desktop\.ini$|Icon\r$)", re.IGNORECASE)
NOTES = re.compile(r"(?:^|/)(?:read_?me|licen[cs]e|copying)[^/]*$|\.(?:md|pdf|docx?|html?|names)$", re.IGNORECASE)
SIDE_CAR = re.compile(
    r"(?:^|/)(?:read_?me|licen[cs]e|copying)$"
    r"|\.(?:txt|xml|xmp|aae|jsonl?|ya?ml|[ct]sv|xlsx?|mat|md|rst|pdf|docx?|html?|names|py|ipynb|sh|log|ini)$",
    re.IGNORECASE,
)
IMAGE = re.compile(r"\.(?:jpe?g|jfif|png|gif|bmp|tiff?|webp|avif|hei[cf]|p[bgpn]m)$", re.IGNORECASE)
AUDIO = re.compile(r"\.(?:wave?|flac|mp3|og[ga]|opus|aiff?|m4a|aac)$", re.IGNORECASE)
TEXT = re.compile(r"\.(?:te?xt|md|rst|eml)$", re.IGNORECASE)
TABLE = re.compile(r"\.(?:[ct]sv|txt|data?|jsonl?|parquet|xlsx?|ods|libsvm|svm|arff)(?:\.gz)?$", re.IGNORECASE)
ARCHIVE = re.compile(r"\.(?:zip|tar|tgz|tbz2?|txz|tar\.(?:gz|bz2|xz))$", re.IGNORECASE)
EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,7}$")

_DRIVE = re.compile(r"[A-Za-z]:(?:/|$)")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def medium_of(cells: Sequence[str]) -> str | None:
    """The kind of column, if most of these cells name images or sounds."""
    paths = [cell.partition("?")[0] for cell in cells if "." in cell]
    kinds = {
        kind: sum(bool(named.search(path)) for path in paths) for kind, named in (("image", IMAGE), ("audio", AUDIO))
    }
    return next(
        (kind for kind, count in kinds.items() if count > max(len(paths) / 2, sum(map(bool, cells)) / 10)), None
    )


def inner_path(name: str, source: str) -> str:
    """The name with forward slashes and no empty steps. It is only ever shown, never opened."""
    path = as_text(name).replace("\\", "/")
    steps = path.split("/")
    if path.startswith("/") or ".." in steps or _DRIVE.match(path):
        raise refusal(source, name, "is a path that leads outside", "Pack the files again, with relative paths.")
    if len(path) > LONGEST or len(steps) > DEEPEST:
        limits = f"{LONGEST:,} characters or {DEEPEST} folders"
        raise refusal(source, name, f"is a path of more than {limits}", "Shorten it.")
    return "/".join(step for step in steps if step not in ("", ".")) if "" in steps or "." in steps else path


def lenient_path(name: str) -> str:
    """The path in the name of a file that was sent on its own, which may say anything."""
    return "/".join([step for step in name.replace("\\", "/").split("/") if step not in ("", ".", "..")][-DEEPEST:])


def as_text(name: str) -> str:
    """Spell out NUL and bytes that are not UTF-8, which neither JSON nor a database holds."""
    return _NOT_TEXT.sub(lambda found: f"%{ord(found[0]) & 0xFF:02X}", name)


def class_name(folder: str) -> str:
    return unicodedata.normalize("NFC", folder).strip() or folder


def folded(folder: str) -> str:
    return class_name(folder).casefold()


def refusal(source: str, name: str, problem: str, advice: str) -> InputError:
    return InputError(f"{source}: {shown(name)} {problem}. {advice}")


def link_refusal(source: str, name: str) -> InputError:
    return refusal(source, name, "is a link, and links are not followed", "Put a copy of the file in its place.")


def special_refusal(source: str, name: str) -> InputError:
    return refusal(source, name, "is a device, pipe or socket, not a file", "Remove it.")


def shown(name: str) -> str:
    """A path's end tells more than its start."""
    name = as_text(name)
    return quoted(name if len(name) <= 100 else "…" + name[-99:], longest=100)
