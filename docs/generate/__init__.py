"""Writes docs/reference from the code. `make docs` runs it, and a test holds the pages to what it writes."""

from docs.generate import api, commands, families, python, settings, spec
from docs.generate.markdown import page

_PAGES = {
    "commands": commands.blocks,
    "settings": settings.blocks,
    "job-spec": spec.blocks,
    "families": families.blocks,
    "api": api.blocks,
    "python": python.blocks,
    "plugins": python.plugin_blocks,
}


def pages() -> dict[str, str]:
    return {f"{name}.md": page(blocks()) for name, blocks in _PAGES.items()}
