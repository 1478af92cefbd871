"""What a model on a server goes by: its id, that of its job, the start of either, or an alias."""

import os
import re
from pathlib import Path

ALIAS = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
ALIAS_RULE = (
    "Use up to 100 letters, digits, dots, hyphens and underscores. "
    "Start with a letter or a digit, but not with mdl_, job_ or ds_, as ids do."
)


def is_alias(text: str) -> bool:
    return re.fullmatch(ALIAS, text) is not None and not text.startswith(("mdl_", "job_", "ds_"))


def is_id(text: str) -> bool:
    """Whether it is the id of a model or a job, or the start of one, and no file's name."""
    return re.fullmatch(r"(mdl|job)_0[0-9A-Z]{0,25}", text) is not None and not Path(text).exists()


def is_on_server(text: str, server: str | None) -> bool:
    """A folder or a zip of that name comes first. A name is taken for an alias only if there is a server to ask."""
    has_server = bool(server or os.environ.get("KEIRIN_TOKEN"))
    return is_id(text) or (has_server and is_alias(text) and not text.endswith(".zip") and not Path(text).exists())
