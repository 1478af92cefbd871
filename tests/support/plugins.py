"""Installs plugins without pip: a folder with a `.dist-info`, which counts once it is on the path."""

import shutil
import tomllib
from contextlib import contextmanager

import pytest

from keirin import registry
from tests.support.samples import ROOT

EXAMPLE = ROOT / "examples/plugins"


def install(site, name, groups, modules=()):
    """`groups` holds each group's entry points, as a pyproject.toml does."""
    metadata = site / f"{name.replace('-', '_')}-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    lines = [
        line
        for group, points in groups.items()
        for line in (f"[{group}]", *(f"{key} = {target}" for key, target in points.items()))
    ]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    for module in modules:
        shutil.copy(module, site)
    return site


def install_example(site):
    package = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())
    modules = [EXAMPLE / f"{name}.py" for name in package["tool"]["setuptools"]["py-modules"]]
    return install(site, package["project"]["name"], package["project"]["entry-points"], modules)


@contextmanager
def on_the_path(site):
    """For this process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        registry._installed.cache_clear()
        try:
            yield
        finally:
            registry._installed.cache_clear()
