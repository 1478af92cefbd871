"""A metric that kills its worker once, after the fifth epoch has trained and before that is stored."""

import itertools
import os
import signal
from pathlib import Path

CALLS = itertools.count(1)


class Killing:
    tasks, maximize, perfect = ("binary",), True, 1.0

    def compute(self, truth, predicted, positive, weights=None):
        flag = Path(os.environ["KILLED_FLAG"])
        if next(CALLS) == 5 and not flag.exists():
            flag.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return 0.0
