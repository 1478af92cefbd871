"""Lets a checkout's Keirin be imported, with its plugins, on a machine where it cannot be installed."""

import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points

from benchmarks.speed.environments import ROOT
from benchmarks.speed.rounds import scratch_folder


@contextmanager
def keirin_in_reach() -> Iterator[None]:
    """Processes that multiprocessing spawns in here inherit the path."""
    if entry_points(group="keirin.families"):
        yield
        return
    settings, before = tomllib.loads((ROOT / "pyproject.toml").read_text()), list(sys.path)
    project, packages = settings["project"], settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    with scratch_folder() as folder:
        (record := folder / f"keirin-{project['version']}.dist-info").mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: keirin\nVersion: {project['version']}\n")
        with (record / "entry_points.txt").open("w") as file:
            for group, points in project["entry-points"].items():
                print(f"[{group}]", *(f"{name} = {target}" for name, target in points.items()), sep="\n", file=file)
        sys.path += [str(folder), *(str((ROOT / package).parent) for package in packages)]
        try:
            yield
        finally:
            sys.path[:] = before
