"""Waits for a worker's answer to reach the tables."""

import time
from collections.abc import Iterator


def polls(seconds: float) -> Iterator[float]:
    """Yield the time waited so far: often at first, since most answers are quick, and then ever less often."""
    started = time.monotonic()
    while (waited := time.monotonic() - started) < seconds:
        yield waited
        time.sleep(min(max(waited / 10, 0.001), 0.1))
