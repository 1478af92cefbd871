"""How the embedded stack starts its workers: `python -m keirin_worker QUEUES SLOTS [code]`."""

import os
import sys

from keirin.errors import KeirinError
from keirin.runtime import imports
from keirin.settings import Settings

with imports.gc_frozen():
    from keirin_worker.runtime.supervisor import serve

queues, n_slots, is_for_code = sys.argv[1].split(","), int(sys.argv[2]), "code" in sys.argv[3:]
try:
    serve(Settings.from_environment(), queues=queues, n_slots=n_slots, take_over=True, is_for_code=is_for_code)
except KeirinError as error:
    sys.exit(str(error))
os._exit(0)  # nothing is left to flush, and unloading torch would keep the command waiting
