"""All randomness derives from the job's seed, the definition's name and a place in its training.

So no random state need be saved, and a definition's curve depends neither on its rivals nor on its place in the list.
"""

import hashlib
import json


def derive_seed(*parts: int | str) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:8]) >> 1
