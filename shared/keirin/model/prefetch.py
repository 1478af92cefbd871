"""Works a few items ahead of their reader, on every core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from keirin.runtime.cores import n_cores

A = TypeVar("A")
B = TypeVar("B")

_MOST_THREADS = 8


def map_ahead(work: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """As `map`, for work that releases the interpreter's lock. The pool's own `map` would draw every item at once."""
    n_threads = min(n_cores(), _MOST_THREADS)
    pending: deque[Future[B]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
