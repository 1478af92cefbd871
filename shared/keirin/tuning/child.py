"""The process of a user's code: `python -m keirin.tuning.child PIPE PROGRESS_FILE`. `process.py` gives its orders.

It loads the function once, and calls it for one definition at a time. Between two epochs the function stands still in
`run.epochs`, where the next order is awaited. So training goes on with no new set-up, unless another run is to start.
"""

import faulthandler
import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from keirin.errors import InputError, suggest
from keirin.learning.memory import is_out_of_memory
from keirin.learning.seeds import derive_seed
from keirin.runtime import imports

with imports.gc_frozen():
    import torch

    from keirin import tensorfile
    from keirin.tuning import channel, devices, loading, tracebacks, variables
    from keirin.tuning.channel import Message
    from keirin.tuning.kept import Kept
    from keirin.tuning.progress import Progress
    from keirin.tuning.run import Figures, Run, seed_everything


class _Abandoned(BaseException):
    """Unwinds a function that is to train no further here."""


class _RacingRun(Run):
    def __init__(self, child: "_Child", order: Message, saved: bytes) -> None:
        named = {key: order[key] for key in ("name", "seed", "max_epochs")}
        super().__init__(order["params"], **named, device=child.device)
        self._child, self._order, self._saved = child, order, saved
        self._header = tensorfile.header_of("state", saved) if saved else {}
        # A copy under pbt is set up with its forebear's seed, so that it splits its data as that one did.
        self._set_up_seed = self._header.get("set_up_seed", self._seed)
        seed_everything(self._set_up_seed)

    def report(self, /, *unnamed: Any, **figures: Any) -> None:
        """A loop of the function's own would pass for one step: never pruned, and judged by its last score."""
        if self._kept is None and (metric := self._order["metric"]) in figures.keys() & self._figures.keys():
            advice = "Loop with `for epoch in run.epochs(…)`, or report one score for the whole function."
            raise InputError(f"{metric} was reported a second time, outside run.epochs. {advice}")
        super().report(*unnamed, **figures)

    def state(self) -> bytes:
        header = {"epoch": self._epoch, "params": self._order["params"], "set_up_seed": self._set_up_seed}
        return (self._kept or Kept({})).dumps(**header)

    def last_figures(self, returned: Any) -> Figures | None:
        """Of an epoch that the function's end has ended. One that has no loop is a single epoch."""
        if self._kept is None:
            if self._saved:
                raise InputError("It returned before it reached run.epochs, which it had reached before.")
            self._epoch = 1
            if returned is not None:
                super().report(**returned if isinstance(returned, Mapping) else {self._order["metric"]: returned})
        if self._figures or not (self.reports or self._saved):
            self._end_epoch()
            return self.reports[-1]
        return None

    def _restore(self, kept: Kept) -> None:
        if self._saved:
            kept.restore(self._saved, self.device, has_new_params=self._header["params"] != self._order["params"])
            self._epoch = self._header["epoch"]

    def _goes_on(self) -> bool:
        self._child.answer({"figures": self.reports[-1] if self.reports else None, "has_returned": False})
        return super()._goes_on()

    def _end_epoch(self) -> None:
        if (metric := self._order["metric"]) not in self._figures:
            advice = f"Call run.report({metric}=…) in every epoch." if self._kept else "Return it, or report it."
            raise InputError(
                f"{metric} was not reported. {suggest(metric, self._figures) if self._figures else advice}"
            )
        super()._end_epoch()


class _Child:
    def __init__(self, connection: Connection, progress: Progress) -> None:
        self._connection, self._progress = connection, progress
        self._run: _RacingRun | None = None
        self._next_run: tuple[Message, bytes] | None = None
        self._pid, self._where, self.device = os.getpid(), "", "cpu"

    def serve(self) -> None:
        order, content = channel.receive(self._connection)
        self._where = order["function"].rpartition(":")[0]
        try:
            self.device = devices.claim(order["slot"], order["device"])
            torch.set_num_threads(order["threads"])
            seed_everything(derive_seed(order["seed"]))  # so that what the module draws is the same on every worker
            function = loading.load(content, order["function"], Path(order["scratch"]))
            reply: Message = {}
        except BaseException as error:
            self._send(self._failure(error))
            return
        del content
        self._where = tracebacks.first_line(function) or self._where
        gc.freeze()
        while True:
            with suppress(_Abandoned):
                self.answer(reply)
            reply = self._call(function)

    def answer(self, reply: Message) -> None:
        """Send the reply, and serve orders up to one to train on."""
        if self._next_run is None:
            self._progress.note()
            self._send(reply | devices.facts(self.device))
        while self._next_run is None:
            order, content = channel.receive(self._connection)
            if order["do"] == "train":
                return
            if order["do"] == "start":
                self._next_run = order, content
            elif order["do"] == "variables":
                self._send({"variables": variables.fingerprints()})
            else:
                self._send_state()
        raise _Abandoned

    def _call(self, function: Callable[[Run], Any]) -> Message:
        assert self._next_run is not None
        if self._run is not None:
            self._run = None
            gc.collect()  # a net and its optimiser often refer to each other
            devices.free_memory(self.device)
        try:
            order, saved, self._next_run = *self._next_run, None
            self._run = _RacingRun(self, order, saved)
            returned = function(self._run)
            return {} if self._next_run else {"figures": self._run.last_figures(returned), "has_returned": True}
        except BaseException as error:
            return {} if self._next_run else self._failure(error)

    def _send_state(self) -> None:
        assert self._run is not None
        try:
            state = self._run.state()
        except Exception as error:
            self._send(self._failure(error))
        else:
            self._send({}, state)

    def _failure(self, error: BaseException) -> Message:
        if tracebacks.has_users_frames(error):
            print(tracebacks.formatted(error), end="", file=sys.stderr)
        return {
            "failure": tracebacks.reason(error, self._progress.note() or self._where),
            "is_out_of_memory": is_out_of_memory(error),
            "is_spent": is_out_of_memory(error) or not devices.is_usable(self.device),
        }

    def _send(self, message: Message, content: bytes = b"") -> None:
        if os.getpid() != self._pid:  # the function forked, and this copy has run past its end
            os._exit(0)
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):  # the function may have closed it, or put anything in its place
                stream.flush()
        channel.send(self._connection, message, content)


def _main(pipe: int, progress_file: int) -> None:
    for descriptor in (pipe, progress_file):
        os.set_inheritable(descriptor, False)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # for the thread of `Progress`
    with suppress(OSError):  # so that Linux, when memory runs out, ends this process and not its slot
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(EOFError, ConnectionError):
        _Child(Connection(pipe), Progress(progress_file)).serve()
    os._exit(0)


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
