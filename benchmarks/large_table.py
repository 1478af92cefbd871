"""The memory and time that the `prepare_dataset` task takes for a large table, on Linux. See docs/benchmarks.md."""

import argparse
import multiprocessing
import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from keirin.settings import Settings
from keirin.store import Store
from keirin.store.tables import DatasetRow
from keirin_worker.runtime.slot import Slot, SlotConfig
from keirin_worker.tasks.prepare import prepare_dataset

MIB = 1 << 20
BLOCK_ROWS = 100_000


@dataclass(frozen=True, kw_only=True)
class Cost:
    rows: int
    file: int  # bytes, as are the next three
    encoded: int
    idle: int
    peak: int
    seconds: float
    cpu_seconds: float


def block(start: int, n_rows: int, n_values: int) -> pa.Table:
    """Thirty columns. The last category has `n_values` values, which take turns."""
    random = np.random.RandomState(start)
    columns = {f"real_{i}": random.normal(0, 10**i % 997, n_rows).round(4) for i in range(14)}
    columns |= {
        f"gappy_{i}": np.where(random.rand(n_rows) < 0.05, np.nan, random.rand(n_rows).round(6)) for i in (0, 1)
    }
    columns |= {f"count_{i}": random.poisson(10**i, n_rows) for i in range(5)}
    codes = [random.randint(n, size=n_rows) for n in (2, 3, 5, 10, 30, 100, 1000)]
    for i, code in enumerate([*codes, np.arange(start, start + n_rows) * 7919 % n_values]):
        columns[f"category_{i}"] = pc.binary_join_element_wise("kind", pa.array(code).cast(pa.string()), "_")
    columns["label"] = np.where(columns["real_0"] + random.normal(size=n_rows) > 0, "yes", "no")
    return pa.table({name: pa.array(column, from_pandas=True) for name, column in columns.items()})


def write(path: Path, form: str, n_rows: int, n_values: int) -> None:
    import pyarrow.parquet as pq

    schema = block(0, 1, n_values).schema
    plain = pyarrow.csv.WriteOptions(quoting_style="none")
    writer = (
        pyarrow.csv.CSVWriter(path, schema, write_options=plain) if form == "csv" else pq.ParquetWriter(path, schema)
    )
    with writer:
        for start in range(0, n_rows, BLOCK_ROWS):
            writer.write_table(block(start, min(BLOCK_ROWS, n_rows - start), n_values))


def run_task(task_id: str) -> dict[str, float]:
    slot = Slot(Store(Settings.from_environment()), SlotConfig(queue="prepare", index=0, name="benchmark"))
    idle, started, cpu = high_water(), time.monotonic(), time.process_time()
    prepare_dataset(slot, task_id)
    spent = {"seconds": time.monotonic() - started, "cpu_seconds": time.process_time() - cpu}
    return {"idle": idle, "peak": high_water(), **spent}


def high_water() -> int:
    """This process's peak resident bytes. getrusage would count its parent's as well."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(form: str, n_rows: int, n_values: int) -> Cost:
    from tests.support.inline import Inline  # here, to keep the API and pandas out of the measured process

    with tempfile.TemporaryDirectory() as folder:
        os.environ["KEIRIN_HOME"] = folder
        write(path := Path(folder, "table"), form, n_rows, n_values)
        stack = Inline(Settings.from_environment())
        with path.open("rb") as file:
            posted = stack.post_table((file, "table"))
        assert posted.status_code == 202, posted.json
        ((_, task_id),) = stack.messages
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            spent = fresh.submit(run_task, task_id).result()
        with stack.store.read() as tx:
            row = tx.get_one(DatasetRow, posted.json["id"])
        assert row.status == "ready", row.error
        assert {column.role for column in row.profile.columns} == {"feature", "label"}
        with stack.store.blobs.local(row.encoded) as encoded:
            return Cost(rows=row.profile.rows, file=path.stat().st_size, encoded=encoded.stat().st_size, **spent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    options = parser.parse_args()
    n_many = options.rows // 5
    cases = {"a tenth": (options.rows // 10, 5000), "full": (options.rows, 5000)}
    cases[f"{n_many:,} values"] = (options.rows, n_many)

    print("| case | rows | file MiB | encoded MiB | idle MiB | peak MiB | peak / encoded | seconds | CPU seconds |")
    print("| --- " * 9 + "|")
    costs = []
    for name, size in cases.items():
        costs.append(cost := measure(options.format, *size))
        sizes = " | ".join(f"{n_bytes / MIB:,.0f}" for n_bytes in (cost.file, cost.encoded, cost.idle, cost.peak))
        times = f"{cost.seconds:.1f} | {cost.cpu_seconds:.1f}"
        print(f"| {name} | {cost.rows:,} | {sizes} | {cost.peak / cost.encoded:.2f} | {times} |", flush=True)
    tenth, full, many = costs
    print()
    for title, cost, base in (("Full over a tenth", full, tenth), (f"{n_many:,} values over full", many, full)):
        memory = (cost.peak - cost.idle) / (base.peak - base.idle)
        times = f"time {cost.seconds / base.seconds:.2f}, CPU time {cost.cpu_seconds / base.cpu_seconds:.2f}"
        print(f"- {title}: memory above idle {memory:.2f}, {times}")


if __name__ == "__main__":
    main()
