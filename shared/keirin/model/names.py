"""What a model on a server goes by: its id, that of its job, the start of either, or an alias."""

import re
from pathlib import Path

ALIAS = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
ALIAS_RULE = (
    "Use up to 100 letters, digits, dots, hyphens and underscores. "
    "Start with a letter or a digit, but not with mdl_, job_ or ds_, as ids do."
)


def is_alias(text: str) -> bool:
    return re.fullmatch(ALIAS, text) is not None and not text.startswith(("mdl_", "job_", "ds_"))


def is_model_id(text: str) -> bool:
    """Whether it is the id of a model or a job, or the start of one, and no file's name."""
    return re.fullmatch(r"(mdl|job)_[0-9A-Z]{1,26}", text) is not None and not Path(text).exists()
