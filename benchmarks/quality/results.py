"""The results so far: a CSV file for each contender, with a line for each table and split."""

from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).with_name("results")
COLUMNS = ["table", "split", "error", "seconds", "machine"]


def read(folder: Path, contender: str) -> pd.DataFrame:
    path = folder / f"{contender}.csv"
    return (pd.read_csv(path) if path.exists() else pd.DataFrame(columns=COLUMNS)).set_index(["table", "split"])


def append(folder: Path, contender: str, *cells: object) -> None:
    path = folder / f"{contender}.csv"
    folder.mkdir(exist_ok=True)
    pd.DataFrame([cells], columns=COLUMNS).to_csv(path, mode="a", header=not path.exists(), index=False)
