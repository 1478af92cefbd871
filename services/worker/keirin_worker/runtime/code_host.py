"""The process of a user's code that a slot keeps from one chunk to the next, with the run that stands still in it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from keirin.settings import Settings
from keirin.tuning import environment
from keirin.tuning.process import CodeProcess
from keirin_worker.scheduler.warm_runs import Turn

_IDLE_SECONDS = 120  # after which its memory is given back


class CodeHost:
    def __init__(self, settings: Settings, *, slot: int, is_private: bool) -> None:
        self.job_id: str | None = None  # whose code it has loaded
        self.checkpoint: str | None = None  # the blob that the standing run was last saved as
        self.definition_id: str | None = None  # of that run. Under pbt, several may share the blob
        self.turn = Turn()
        self._settings, self._slot, self._is_private = settings, slot, is_private
        self._process: CodeProcess | None = None
        self._in_use, self._used_at = threading.Lock(), 0.0

    @contextmanager
    def process_for(self, job_id: str, *, threads: int) -> Iterator[CodeProcess]:
        """No job gets a process that another's code has run in."""
        with self._in_use:
            if self._process is None or not self._process.is_running or self.job_id != job_id:
                self._stop()
                variables = (
                    environment.for_own_machine() if self._is_private else environment.for_server(self._settings)
                )
                self._process = CodeProcess(self._settings, variables, slot=self._slot, threads=threads)
            try:
                yield self._process
            finally:
                self._used_at = time.monotonic()

    def stop(self, *, only_if_idle: bool = False) -> None:
        if self._in_use.acquire(blocking=not only_if_idle):
            try:
                if not only_if_idle or time.monotonic() - self._used_at > _IDLE_SECONDS:
                    self._stop()
            finally:
                self._in_use.release()

    def _stop(self) -> None:
        if self._process is not None:
            self._process.stop()
        self._process = self.job_id = self.checkpoint = self.definition_id = None
