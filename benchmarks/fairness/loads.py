"""What the heavy owner does. Each load goes on for as long as its context lasts, and notes the answers that it got."""

import io
import json
import socket
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import openpyxl
import pandas as pd

from benchmarks.fairness.server import Server
from tests.support import samples

ONE_EPOCH = samples.small_spec(1, max_epochs=1)

Load = Callable[[], AbstractContextManager[object]]


def classes_table(n_rows: int, n_classes: int) -> pd.DataFrame:
    random, labels = np.random.RandomState(0), np.arange(n_rows) % n_classes
    table = pd.DataFrame((random.normal(size=(n_classes, 8))[labels] + random.normal(size=(n_rows, 8))).round(3))
    return table.add_prefix("x").assign(label=[f"class {label}" for label in labels])


class Loads:
    def __init__(self, server: Server) -> None:
        self.answers: set[str] = set()
        self._port, self._owner, client = server.port, server.heavy, server.heavy.client
        self._dataset = client.upload(samples.frame(n_rows=20_000), folds=1)["id"]
        job = client.wait(client.submit(client.upload(classes_table(4000, 200), folds=1), ONE_EPOCH))
        self._model = f"/v1/models/{job['model']}"

    def by_name(self) -> dict[str, Callable[[], Load]]:
        """The first call makes the load's input, which is not to be timed."""
        long_chunk = samples.small_spec(1, max_epochs=100_000, epochs_per_chunk=100_000)
        endless = {"definitions": [samples.definition("endless", steps_per_epoch=2_000_000_000)]}
        return {
            "nothing": lambda: nullcontext,
            "predicts 175,000 rows of 200 classes": partial(self._prediction, 175_000),
            "predicts 50,000 rows of 200 classes": partial(self._prediction, 50_000),
            "uploads 60 rows by 12,000 columns": self._wide_table,
            "uploads a sheet with only A1 and AW1000000": self._empty_sheet,
            "races 100,000 epochs in one chunk": lambda: partial(self._racing, long_chunk, 1),
            "races an epoch of 2,000,000,000 steps": lambda: partial(self._racing, endless, 1),
            "races 11 jobs": lambda: partial(self._racing, samples.small_spec(4, max_epochs=1000, policy="none"), 11),
            "stalls 80 uploads": lambda: self._stalled_uploads,
            "follows 48 event streams": lambda: partial(self._streams, long_chunk),
            "imports a model padded to 2 GiB": self._padded_model,
            "posts 62 MiB of empty rows": self._empty_rows,
            "submits an oversized grid": self._large_grid,
        }

    def _prediction(self, n_rows: int) -> Load:
        content = classes_table(n_rows, 200).to_csv(index=False).encode()
        return partial(self._again_and_again, f"{self._model}/predict", files={"file": ("rows.csv", content)})

    def _empty_sheet(self) -> Load:
        book = openpyxl.Workbook()
        book.active["A1"] = book.active["AW1000000"] = "x"
        book.save(file := io.BytesIO())
        return partial(self._again_and_again, "/v1/datasets", files={"file": ("stray.xlsx", file.getvalue())})

    def _padded_model(self) -> Load:
        model = zipfile.ZipFile(io.BytesIO(self._owner.http.get(f"{self._model}/download").content))
        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as padded:
            for name in model.namelist():
                with padded.open(name, "w", force_zip64=True) as member:
                    member.write(model.read(name))
                    for _ in range(2048 if name == "encoders.json" else 0):
                        member.write(b" " * 2**20)
        return partial(self._again_and_again, "/v1/models", files={"file": ("model.zip", file.getvalue())})

    def _empty_rows(self) -> Load:
        # In pieces, since the client would otherwise hold up this process's other threads while it copies the whole.
        pieces = [b'{"rows":[', *[b"{}," * 2**15] * (62 * 2**20 // (3 * 2**15)), b"{}]}"]
        length = {"Content-Length": str(sum(map(len, pieces)))}
        return partial(self._again_and_again, f"{self._model}/predict", content=pieces, headers=length)

    def _large_grid(self) -> Load:
        space = {"widths": {"each": [8, 16, 32, 64], "length": [1, 2, 3, 4]}, "batch_size": {"integer": [1, 1000]}}
        spec = {"dataset": self._dataset, "search": {"algorithm": "grid", "family": "mlp", "space": space}}
        return partial(self._again_and_again, "/v1/jobs", content=json.dumps(spec))

    def _wide_table(self) -> Load:
        table = pd.DataFrame(np.random.RandomState(0).normal(size=(60, 11_999)).round(2)).add_prefix("x")
        content = table.assign(label=["yes", "no"] * 30).to_csv(index=False).encode()

        @contextmanager
        def preparing() -> Iterator[None]:
            http, files = self._owner.http, {"file": ("wide.csv", content)}
            path = http.post("/v1/datasets", files=files, headers={"Prefer": "respond-async"}).headers["Location"]
            yield
            self.answers.add(http.get(path).json()["status"])
            http.delete(path).raise_for_status()

        return preparing

    @contextmanager
    def _again_and_again(self, path: str, **request: Any) -> Iterator[None]:
        """With a quarter of a second between an answer and the next request."""

        def send() -> None:
            while True:
                started = time.monotonic()
                with self._owner.http.stream("POST", path, **request) as response:
                    n_bytes = sum(map(len, response.iter_raw()))
                size = f" of {n_bytes / 1e6:.0f} MB" if response.is_success else ""
                if not self.answers:
                    self.answers.add(f"{response.status_code}{size} in {time.monotonic() - started:.1f} s")
                if is_over.wait(0.25):
                    return

        is_over = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(send)
            try:
                yield
            finally:
                is_over.set()
            sending.result()

    @contextmanager
    def _racing(self, spec: dict[str, Any], n_jobs: int) -> Iterator[str]:
        client = self._owner.client
        jobs = [client.submit(self._dataset, spec) for _ in range(n_jobs)]
        yield jobs[0]["id"]
        self.answers.update(client.get(job)["status"] for job in jobs)
        for job in jobs:
            client.delete(job)

    @contextmanager
    def _stalled_uploads(self) -> Iterator[None]:
        head = "Content-Type: multipart/form-data; boundary=x\r\nContent-Length: 1000000\r\n"
        with self._left_open(80, "POST /v1/datasets", head, "--x\r\n"):
            yield

    @contextmanager
    def _streams(self, spec: dict[str, Any]) -> Iterator[None]:
        with self._racing(spec, 1) as job, self._left_open(48, f"GET /v1/jobs/{job}/events"):
            yield

    def _left_open(self, count: int, line: str, head: str = "", body: str = "") -> ExitStack:
        start = f"{line} HTTP/1.1\r\nHost: keirin\r\nAuthorization: Bearer {self._owner.token}\r\n{head}\r\n{body}"
        opened = ExitStack()
        for _ in range(count):
            opened.enter_context(socket.create_connection(("127.0.0.1", self._port))).sendall(start.encode())
        return opened
