"""Counts for Prometheus. Each process keeps its own in a file, and a scrape adds them up."""

import os
from functools import cache

from keirin.model.sent_data import Answer

_BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self, folder: str) -> None:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        import prometheus_client as prometheus  # only now, since it reads that variable as it is imported
        from prometheus_client.multiprocess import MultiProcessCollector

        self._registry, self._text_of = prometheus.CollectorRegistry(), prometheus.generate_latest
        MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        self.media_type = prometheus.CONTENT_TYPE_LATEST
        about = "From a prediction request's headers to its answer."
        seconds = prometheus.Histogram("keirin_request_seconds", about, ["route", "status"], buckets=_BUCKETS)
        self._seconds = cache(seconds.labels)
        self._predictions = prometheus.Counter("keirin_predictions", "Rows and files that were answered.")
        self._warnings = prometheus.Counter("keirin_warnings", "Warnings that came with answers, such as of drift.")

    def count(self, answer: Answer) -> None:
        self._predictions.inc(len(answer["predictions"]))
        if "warnings" in answer:
            self._warnings.inc(len(answer["warnings"]))

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._seconds(route, status).observe(seconds)

    def text(self) -> bytes:
        return self._text_of(self._registry)
