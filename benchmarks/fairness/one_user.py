"""What needs no second owner: labels that look like formulas, a home that takes no files, and many classes."""

import csv
import io
import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import keirin
from benchmarks.fairness.loads import ONE_EPOCH, classes_table
from tests.support import samples

_KEIRIN = [sys.executable, "-m", "keirin_cli"]
_HOMES = {"read-only": "ro", "full": "size=64k"}  # as mount options


def findings(folder: Path, models: dict[str, Path]) -> Iterator[tuple[str, bool]]:
    """Each with whether it is as it should be."""
    samples.frame("multiclass").to_csv(data := folder / "rows.csv", index=False)
    printed = subprocess.run([*_KEIRIN, "predict", models["odd"], data], capture_output=True, text=True, check=True)
    labels = sorted({row["prediction"] for row in csv.DictReader(io.StringIO(printed.stdout))})
    is_text = "\x1b" not in printed.stdout and all(label[0] in "'\\" for label in labels)
    yield f"The odd labels are written as {', '.join(labels)}", is_text
    (home := folder / "small-home").mkdir()
    for kind, options in _HOMES.items():
        for command in (["up", "--port", "0"], ["fit", str(data), "--out", str(folder / "never")]):
            mounted = f'mount -t tmpfs -o {options} home "$0" && KEIRIN_HOME="$0" exec timeout 60 "$@"'
            done = subprocess.run(
                ["unshare", "-rm", "sh", "-c", mounted, home, *_KEIRIN, *command], capture_output=True, text=True
            )
            is_clear = done.returncode == 2 and str(home) in done.stderr and "Traceback" not in done.stderr
            yield f"`{command[0]}` on a {kind} home: {done.stderr.strip().replace(str(home), 'HOME')}", is_clear
    for n_classes in (20, 200):
        one, many = (_cpu_seconds(models[str(n_classes)], folder, n_rows) for n_rows in (1, 50_000))
        yield f"50,000 rows of {n_classes} classes take {many - one:.1f} CPU seconds beyond {one:.1f} to start", True


def trained(client: keirin.Client, folder: Path) -> dict[str, Path]:
    odd = samples.frame("multiclass").replace({"label": {"low": "=2+5", "middle": "@SUM(1)", "high": "\x1b[2J"}})
    tables = {"odd": odd, "20": classes_table(4000, 20), "200": classes_table(4000, 200)}
    jobs = {name: client.wait(client.submit(client.upload(one, folds=1), ONE_EPOCH)) for name, one in tables.items()}
    return {name: client.download(job, folder / f"model-{name}") for name, job in jobs.items()}


def _cpu_seconds(model: Path, folder: Path, n_rows: int) -> float:
    classes_table(n_rows, 20).to_csv(data := folder / "to-predict.csv", index=False)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*_KEIRIN, "predict", model, data, "--out", folder / "out.csv"], capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
