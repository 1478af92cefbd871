"""What a user's code prints, held within bounds until it is taken."""

import re

MOST_BYTES = 16 * 2**10

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Output:
    """Of more than MOST_BYTES, the start and the end are kept, since a traceback comes last."""

    def __init__(self) -> None:
        self._held, self._n_dropped = bytearray(), 0

    def add(self, printed: bytes) -> None:
        self._held += printed
        if (excess := len(self._held) - MOST_BYTES) > 0:
            del self._held[MOST_BYTES // 4 : MOST_BYTES // 4 + excess]
            self._n_dropped += excess

    def text(self) -> str:
        """As a terminal would leave it: of a progress bar that redraws its line, only the last state."""
        held = self._held
        if self._n_dropped:
            gap = f"\n[{self._n_dropped:,} bytes are left out]\n".encode()
            held = held[: MOST_BYTES // 4] + gap + held[MOST_BYTES // 4 :]
        lines = _COLOURS.sub("", held.decode(errors="replace")).replace("\0", "").split("\n")
        return "\n".join(line.rstrip().rpartition("\r")[2] for line in lines).strip("\n")

    def take(self) -> str:
        text, self._held, self._n_dropped = self.text(), bytearray(), 0
        return text
