"""Running one piece of work for each file: in order, on threads where they pay, and with signs of life."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import SupportsInt, TypeVar

from keirin.runtime.cores import n_cores

Step = Callable[[], None]

_T = TypeVar("_T")

_MOST_THREADS = 8
_TRIAL = 8  # files
_WORTH_THREADS = 400e-6  # seconds a file. Quicker work is mostly Python, which threads only slow down
_TASK_SECONDS = 0.01
_STEP_SECONDS = 0.2


def throttled(on_step: Step) -> Step:
    """Cheap enough to call for every file."""
    due = 0.0

    def step() -> None:
        nonlocal due
        if time.monotonic() >= due:
            on_step()
            due = time.monotonic() + _STEP_SECONDS

    return step


def each(work: Callable[[int, Step], _T], files: Iterable[SupportsInt], on_step: Step) -> Iterator[tuple[int, _T]]:
    """`work` should call its second argument now and then, which raises if the result is no longer wanted."""
    numbers = map(int, files)
    n_threads = min(_MOST_THREADS, n_cores())
    while trial := list(islice(numbers, _TRIAL)):
        costs = []
        for file in trial:
            on_step()
            started = time.thread_time()
            result = work(file, on_step)
            costs.append(time.thread_time() - started)
            yield file, result
        if len(trial) == _TRIAL and n_threads > 1 and (cost := statistics.median(costs)) > _WORTH_THREADS:
            yield from _on_threads(work, numbers, on_step, n_threads, n_at_once=max(1, int(_TASK_SECONDS / cost)))


def _on_threads(
    work: Callable[[int, Step], _T], files: Iterator[int], on_step: Step, n_threads: int, *, n_at_once: int
) -> Iterator[tuple[int, _T]]:
    stopped = threading.Event()

    def go_on() -> None:
        if stopped.is_set():
            raise CancelledError

    def task(chosen: list[int]) -> list[tuple[int, _T]]:
        return [(file, work(file, go_on)) for file in chosen]

    pending: deque[Future[list[tuple[int, _T]]]] = deque()
    pool = ThreadPoolExecutor(n_threads, "decode")
    try:
        while True:
            while len(pending) < 3 * n_threads and (chosen := list(islice(files, n_at_once))):
                pending.append(pool.submit(task, chosen))
            if not pending:
                return
            on_step()
            if wait([pending[0]], _STEP_SECONDS).done:
                yield from pending.popleft().result()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
