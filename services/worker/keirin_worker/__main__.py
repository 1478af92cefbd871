"""How the embedded stack starts its workers: `python -m keirin_worker QUEUES SLOTS`."""

import os
import sys

from keirin.errors import KeirinError
from keirin.runtime import imports
from keirin.settings import Settings

with imports.gc_frozen():
    from keirin_worker.runtime.supervisor import serve

try:
    serve(Settings.from_environment(), queues=sys.argv[1].split(","), n_slots=int(sys.argv[2]), take_over=True)
except KeirinError as error:
    sys.exit(str(error))
os._exit(0)  # nothing is left to flush, and unloading torch would keep the command waiting
