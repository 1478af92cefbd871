"""Notes, in a file that its slot reads, which line a user's code has reached and how many steps it has taken.

A process that is killed can say nothing more, so this is all that is known of it then.
"""

import os
import sys
import threading
import time
import traceback

from torch.optim.optimizer import register_optimizer_step_post_hook

from keirin.tuning import tracebacks

_SECONDS_BETWEEN_NOTES = 0.1
_SIZE = 512


class Progress:
    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._n_steps, self._thread = descriptor, 0, threading.get_ident()
        register_optimizer_step_post_hook(self._count_step)
        threading.Thread(target=self._keep_noting, name="progress", daemon=True).start()

    def note(self) -> str | None:
        """Return the line, if the user's code is under way."""
        frames = traceback.walk_stack(sys._current_frames()[self._thread])
        place = tracebacks.users_line((frame.f_code.co_filename, line) for frame, line in frames)
        os.pwrite(self._descriptor, os.fsencode(f"{self._n_steps} {place or ''}").ljust(_SIZE)[:_SIZE], 0)
        return place

    def _count_step(self, *_: object) -> None:
        self._n_steps += 1

    def _keep_noting(self) -> None:
        while True:
            time.sleep(_SECONDS_BETWEEN_NOTES)
            self.note()
