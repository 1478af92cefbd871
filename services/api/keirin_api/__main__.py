"""How the embedded stack starts its API, on a socket that it has opened: `python -m keirin_api fd://N`."""

import sys

from keirin.errors import KeirinError
from keirin.runtime import imports
from keirin.settings import Settings

with imports.gc_frozen():
    from keirin_api.server import serve

try:
    serve(Settings.from_environment(), bind=sys.argv[1])
except KeirinError as error:
    sys.exit(str(error))
