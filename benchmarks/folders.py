"""Time to a good model on images, files, text and sound: `keirin fit` with two workers, as a user runs it.

See benchmarks/README.md.
"""

import argparse
import csv
import gzip
import json
import random
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image
from scipy.signal import resample_poly

from benchmarks.steal import Steal
from tests.support import contents, pictures

SCRATCH = ["--family", "convnet", "--family", "resnet"]
FASHION = Path("/usr/share/datasets/fashion-mnist")
GARMENTS = ["top", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]
KINDS = {"python": "*.py", "stub": "*.pyi", "header": "*.h", "bytecode": "*.pyc", "library": "*.so"}


def fashion_mnist(_: Path, folder: Path) -> Path:
    def numbers(name: str, offset: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=offset)

    for part, prefix in (("train", "train"), ("test", "t10k")):
        for garment in GARMENTS:
            (folder / part / garment).mkdir(parents=True)
        images = numbers(f"{prefix}-images-idx3", 16).reshape(-1, 28, 28)
        for number, (image, label) in enumerate(zip(images, numbers(f"{prefix}-labels-idx1", 8), strict=True)):
            Image.fromarray(image).save(folder / part / GARMENTS[label] / f"{number:05}.png")
    return folder


def kinds_of_files(_: Path, folder: Path) -> Path:
    """Up to 200 files of each kind from this environment's packages, with numbers for names."""
    packages = Path(sysconfig.get_path("platlib"))
    for kind, pattern in KINDS.items():
        found = sorted(path for path in packages.rglob(pattern) if 200 < path.stat().st_size < 2**21)
        (folder / kind).mkdir(parents=True)
        for number, path in enumerate(random.Random(0).sample(found, min(len(found), 200))):
            (folder / kind / str(number)).write_bytes(path.read_bytes())
    return folder


def resampled_digits(data: Path, folder: Path) -> Path:
    """The test clips become stereo FLAC at 44.1 kHz."""
    shutil.unpack_archive(data / "audio/spoken-digits.zip", folder)
    for path in [path for path in folder.rglob("*.wav") if path.parent.parent.name == "test"]:
        samples, rate = soundfile.read(path)
        finer = resample_poly(samples, 44_100, rate).clip(-1, 1)
        soundfile.write(path.with_suffix(".flac"), np.c_[finer, finer], 44_100)
        path.unlink()
    return folder


def mixed_table(_: Path, folder: Path) -> Path:
    """Any two of its three columns say nothing about the label."""
    return pictures.write_folder(folder, contents.with_table(*contents.mixed(1500, rule="odd")))


def shared(name: str) -> Callable[[Path, Path], Path]:
    return lambda data, _: data / name


CASES = {
    "fashion-mnist": (fashion_mnist, SCRATCH),
    "cifar-scratch": (shared("images/cifar10-10k.zip"), SCRATCH),
    "cifar": (shared("images/cifar10-10k.zip"), []),
    "ants-bees": (shared("images/ants-bees.zip"), []),
    "sms-perceiver": (shared("text/sms-spam.tsv"), ["--label", "column_1", "--family", "perceiver"]),
    "five-kinds": (kinds_of_files, []),
    "banking77": (shared("text/banking77-train.csv"), ["--test", "text/banking77-test.csv"]),
    "nlupp": (shared("text/nlupp-banking-train.csv"), ["--test", "text/nlupp-banking-test.csv"]),
    "digits": (shared("audio/spoken-digits.zip"), []),
    "digits-resampled": (resampled_digits, []),
    "mixed": (mixed_table, []),
    **{f"mixed-no-{name}": (mixed_table, ["--drop", name]) for name in ("amount", "note", "image")},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds audio/, images/ and text/")
    parser.add_argument("--case", choices=CASES, action="append", help="left out: all")
    options, passed_on = parser.parse_known_args()

    print(
        "| case | winner | test accuracy or micro F1 | seconds | stolen | best validation score of each definition |\n"
        + "| --- " * 6
        + "|"
    )
    for name in options.case or CASES:
        make, flags = CASES[name]
        with tempfile.TemporaryDirectory() as folder:
            data, model = make(options.data.resolve(), Path(folder, name)), Path(folder, "model")
            command = [sys.executable, "-m", "keirin_cli", "fit", data, *flags, "--workers", "2", *passed_on]
            started, steal = time.monotonic(), Steal()
            done = subprocess.run(
                [*command, "--out", model, "--json"], stdout=subprocess.PIPE, check=True, cwd=options.data
            )
            seconds, winner = time.monotonic() - started, json.loads(done.stdout)["winner"]
            stolen = f"{steal.share():.0%}"
            report = csv.DictReader((model / "report.csv").read_text().splitlines())
            scores = ", ".join(
                f"{row['name']} {float(row['score']):.4f} in {float(row['seconds']):.0f} s"
                for row in report
                if row["score"]
            )
        score = winner["test"].get("micro_f1") or winner["test"]["accuracy"]
        print(
            f"| {name} | {winner['name']} | {score:.4f} | {seconds:.0f} | {stolen} | {scores} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
