"""Fails if the product names a family anywhere but in that family's own folder and in the portfolios."""

import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

SOURCES = ("shared", "services", "cli")
PROJECTS = ("pyproject.toml", "examples/plugins/pyproject.toml")
FAMILIES, PORTFOLIOS = "shared/keirin/families", "shared/keirin/portfolios"


def mentions(root: Path) -> Iterator[str]:
    projects = [tomllib.loads((root / name).read_text())["project"] for name in PROJECTS]
    names = [name for project in projects for name in project["entry-points"]["keirin.families"]]
    for path in sorted(path.relative_to(root) for folder in SOURCES for path in (root / folder).rglob("*")):
        if path.suffix not in (".py", ".js", ".html") or path.is_relative_to(PORTFOLIOS):
            continue
        text, owner = (root / path).read_text(), path.parent.name if path.parent.parent == Path(FAMILIES) else None
        for name in names:
            for found in re.finditer(pattern(name, is_in_a_family=bool(owner)), text) if name != owner else ():
                line = text.count("\n", 0, found.start()) + 1
                yield f"{path}:{line} names the family {name}. Add what it needs to BaseFamily instead."


def pattern(name: str, *, is_in_a_family: bool) -> str:
    as_module = rf"families(\.| import ){name}\b"
    if is_in_a_family:  # where a part of its own net may well be called `mlp`
        return as_module
    if name == "layers":  # which is also a word for the parts of any net
        return rf"""{as_module}|(?<!\[)["'`]layers["'`](?!:)"""
    if name == "resnet":  # which is also the hub's name for an architecture of backbones
        return rf"""{as_module}|\bresnet\b(?!-|":)"""
    if name in ("linear", "neighbours", "pretrained"):  # everyday words, and also a schedule and an extra
        return rf"""{as_module}|family\W+{name}\b"""
    return rf"\b{name}\b(?!-)"  # a hyphen makes it part of another name, such as resnet-50


if __name__ == "__main__":
    sys.exit("\n".join(mentions(Path.cwd())) or None)
