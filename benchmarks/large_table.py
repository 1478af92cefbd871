"""The memory and time that `keirin fit` takes for long and for wide tables, on Linux. See benchmarks/README.md."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

MIB = 1 << 20
BLOCK_CELLS = 5_000_000
SAMPLE_SECONDS = 0.2
N_VALUES = (2, 3, 5, 10, 30, 100, 300, 1000, 5000, 20)  # of the columns of categories, in turn
IDLE_ROWS = 1000


@dataclass(frozen=True, kw_only=True)
class Cost:
    file: int  # bytes, as is the next
    peak: int
    seconds: float
    cpu_seconds: float


def block(start: int, n_rows: int, n_columns: int) -> pa.Table:
    """Of each ten columns, five are real numbers, one is such with gaps, two are counts and two are categories."""
    random, columns = np.random.RandomState(start), {}
    for i in range(n_columns):
        match i % 10:
            case 3 | 8:
                codes = pa.array(random.randint(N_VALUES[i // 5 % len(N_VALUES)], size=n_rows)).cast(pa.string())
                columns[f"category_{i}"] = pc.binary_join_element_wise("kind", codes, "_")
            case 4 | 9:
                columns[f"count_{i}"] = random.poisson(10 ** (i % 4), n_rows)
            case 5:
                columns[f"gappy_{i}"] = np.where(random.rand(n_rows) < 0.05, np.nan, random.rand(n_rows).round(6))
            case _:
                columns[f"real_{i}"] = random.normal(0, 10 ** (i % 3), n_rows).round(4)
    signal = columns["real_0"] + np.sin(columns["real_1"] / 10) + random.normal(size=n_rows)
    columns["label"] = np.where(signal > 0, "yes", "no")
    return pa.table({name: pa.array(column, from_pandas=True) for name, column in columns.items()})


def write(path: Path, form: str, n_rows: int, n_columns: int) -> None:
    schema, step = block(0, 1, n_columns).schema, BLOCK_CELLS // n_columns
    if form == "csv":
        writer = pyarrow.csv.CSVWriter(path, schema, write_options=pyarrow.csv.WriteOptions(quoting_style="none"))
    else:
        writer = pyarrow.parquet.ParquetWriter(path, schema)
    with writer:
        for start in range(0, n_rows, step):
            writer.write_table(block(start, min(step, n_rows - start), n_columns))


def memory_of(root: psutil.Process) -> int:
    """The proportional set size of a process and all below it, in which a shared page counts once."""
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(form: str, n_rows: int, n_columns: int, n_epochs: int | None) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        write(table := Path(folder, "table"), form, n_rows, n_columns)
        Path(folder, "spec.json").write_text(json.dumps({"race": {"max_epochs": n_epochs}} if n_epochs else {}))
        keirin = Path(sys.executable).with_name("keirin")
        command = [keirin, "fit", table, "--spec", "spec.json", "--workers", "2", "--folds", "1", "--json"]
        environment = os.environ | {"KEIRIN_HOME": str(Path(folder, "home"))}
        started, cpu, peak = time.monotonic(), cpu_of_children(), 0
        with psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as fit:
            while fit.poll() is None:
                peak = max(peak, memory_of(fit))
                time.sleep(SAMPLE_SECONDS)
        if fit.returncode:
            raise SystemExit(f"keirin fit failed on {n_rows:,} rows and {n_columns:,} columns.")
        seconds, cpu = time.monotonic() - started, cpu_of_children() - cpu
        return Cost(file=table.stat().st_size, peak=peak, seconds=seconds, cpu_seconds=cpu)


def size(text: str) -> tuple[int, int]:
    n_rows, n_columns = map(int, text.split("x"))
    return n_rows, n_columns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = [(250_000, 50), (1_000_000, 50), (25_000, 500), (25_000, 2000)]
    parser.add_argument("sizes", nargs="*", type=size, default=sizes, metavar="ROWSxCOLUMNS")
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    parser.add_argument("--epochs", type=int, default=2, help="at most, so that all sizes do like work. 0: no limit")
    options = parser.parse_args()

    print("| rows | columns | file MiB | peak MiB | seconds | CPU seconds |\n" + "| --- " * 6 + "|")
    costs = {}
    for n_rows, n_columns in [(IDLE_ROWS, 10), *options.sizes]:
        cost = costs[n_rows, n_columns] = measure(options.format, n_rows, n_columns, options.epochs)
        figures = (n_rows, n_columns, cost.file / MIB, cost.peak / MIB, cost.seconds, cost.cpu_seconds)
        print("| " + " | ".join(f"{figure:,.0f}" for figure in figures) + " |", flush=True)

    print("\n| from | to | cells | memory | CPU time |\n" + "| --- " * 5 + "|")
    idle = costs[IDLE_ROWS, 10]
    for small, large in zip(options.sizes[::2], options.sizes[1::2], strict=False):
        ratios = (
            np.prod(large) / np.prod(small),
            (costs[large].peak - idle.peak) / (costs[small].peak - idle.peak),
            (costs[large].cpu_seconds - idle.cpu_seconds) / (costs[small].cpu_seconds - idle.cpu_seconds),
        )
        names = [f"{n_rows:,} × {n_columns:,}" for n_rows, n_columns in (small, large)]
        print("| " + " | ".join([*names, *(f"{ratio:.1f}" for ratio in ratios)]) + " |")


if __name__ == "__main__":
    main()
