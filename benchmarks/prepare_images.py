"""The time and memory that preparing a zip of images takes, and ten times as many, on Linux."""

import argparse
import io
import multiprocessing
import re
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from keirin.data.files.listing.sources import Source
from keirin.data.files.prepared import prepare_files
from keirin.data.options import DatasetOptions

MIB = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Case:
    n_images: int
    size: tuple[int, int]
    mode: str
    form: str


CASES = {
    "tiny": Case(n_images=70_000, size=(28, 28), mode="L", form="PNG"),
    "photos": Case(n_images=10_000, size=(640, 480), mode="RGB", form="JPEG"),
}


@dataclass(frozen=True, kw_only=True)
class Cost:
    stored: int  # bytes, as are the next two
    idle: int
    peak: int
    seconds: float
    cpu_seconds: float


def write(path: Path, case: Case, n_images: int) -> None:
    random = np.random.RandomState(0)
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(n_images):
            coarse = Image.fromarray(random.randint(256, size=(case.size[1] // 8, case.size[0] // 8, 3), dtype="u1"))
            coarse.convert(case.mode).resize(case.size).save(content := io.BytesIO(), case.form)
            archive.writestr(f"images/class {number % 10}/{number:07}.{case.form.lower()}", content.getvalue())


def run(path: Path) -> Cost:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        idle, started, cpu = high_water(), time.monotonic(), time.process_time()
        prepared = prepare_files([Source(path, path.name)], DatasetOptions(), folder=Path(folder), on_step=lambda: None)
        seconds, cpu_seconds = time.monotonic() - started, time.process_time() - cpu
        assert not prepared.profile.skipped
        stored = sum(file.stat().st_size for file in Path(folder).iterdir())
        return Cost(stored=stored, idle=idle, peak=high_water(), seconds=seconds, cpu_seconds=cpu_seconds)


def high_water() -> int:
    """This process's peak resident bytes. getrusage would count its parent's as well."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(case: Case, n_images: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "images.zip"), case, n_images)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            return fresh.submit(run, path).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=CASES, action="append", help="left out: all")
    parser.add_argument("--images", type=int, help="in the larger set")
    options = parser.parse_args()

    print("| images | count | stored MiB | idle MiB | peak MiB | seconds | CPU seconds | images a second |")
    print("| --- " * 8 + "|")
    ratios = []
    for case in map(CASES.get, options.case or CASES):
        title = f"{case.size[0]}x{case.size[1]} {case.form}"
        n_many = options.images or case.n_images
        costs = []
        for n_images in (n_many // 10, n_many):
            costs.append(cost := measure(case, n_images))
            sizes = " | ".join(f"{n_bytes / MIB:,.0f}" for n_bytes in (cost.stored, cost.idle, cost.peak))
            times = f"{cost.seconds:.1f} | {cost.cpu_seconds:.1f} | {n_images / cost.seconds:,.0f}"
            print(f"| {title} | {n_images:,} | {sizes} | {times} |", flush=True)
        few, many = costs
        times = f"time {many.seconds / few.seconds:.2f}, CPU time {many.cpu_seconds / few.cpu_seconds:.2f}"
        added = (many.peak - few.peak) / (n_many - n_many // 10)
        ratios.append(
            f"- {title}, full over a tenth: {times}, peak {many.peak / few.peak:.2f} ({added:,.0f} bytes an image)"
        )
    print("", *ratios, sep="\n")


if __name__ == "__main__":
    main()
