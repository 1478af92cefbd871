"""Times a prediction."""

import statistics
import time
from collections.abc import Callable

_TIMING_SECONDS = 0.03


def latency(run: Callable[[], object]) -> float:
    """Milliseconds: the median of several calls, after one that warms up."""
    run()
    seconds: list[float] = []
    while len(seconds) < 5 or (sum(seconds) < _TIMING_SECONDS and len(seconds) < 200):
        started = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - started)
    return round(1000 * statistics.median(seconds), 4)
