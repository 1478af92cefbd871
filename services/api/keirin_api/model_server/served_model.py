"""The one model of a server, loaded and tried once."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from threading import RLock
from typing import Any

from flask import current_app

from keirin.data.files.listing.sources import Source
from keirin.model.bundle import Bundle
from keirin.model.predictor import Predictor
from keirin.model.question import Question
from keirin.model.sent_data import Answer, SentData
from keirin_api.model_server.metrics import Metrics
from keirin_api.parsing import scratch_folder
from keirin_api.prediction_bodies import Upload

_ENCODER = json.JSONEncoder(allow_nan=False, check_circular=False)


class ServedModel:
    def __init__(self, name: str, bundle: Bundle, metrics: Metrics) -> None:
        self.name, self.manifest, self.metrics = name, bundle.manifest, metrics
        self._predictor = predictor = Predictor(bundle)
        self.lock = None if predictor.is_thread_safe else RLock()
        if self.manifest.kind == "table":  # so that the first request does not pay for what is made on first use
            blank = dict.fromkeys(column.name for column in predictor.profile.features)
            SentData([blank]).predictions(predictor, Question())

    def answer(self, data: Any, question: Question, *, encoding: str | None = None) -> Answer:
        """`data` is as `SentData` takes it."""
        with self.lock or nullcontext():
            answer = SentData(data, encoding=encoding).predictions(self._predictor, question)
        self.metrics.count(answer)
        return answer


def current_model() -> ServedModel:
    model: ServedModel = current_app.extensions["model"]
    return model


def as_json(answer: Answer) -> bytes:
    return _ENCODER.encode(answer).encode()


@contextmanager
def saved(upload: Upload) -> Iterator[Source]:
    """Readers take a path, and a request's files have none."""
    with tempfile.NamedTemporaryFile(dir=scratch_folder()) as file:
        shutil.copyfileobj(upload.stream, file)
        file.flush()
        yield Source(Path(file.name), upload.name, is_loose=True)
