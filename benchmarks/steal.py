"""How much of a virtual machine's time its host gave to others, which makes a time on the clock meaningless."""

from pathlib import Path


class Steal:
    def __init__(self) -> None:
        self._before = _ticks()

    def share(self) -> float:
        """Since this was made. 0 where the system does not say."""
        spent = [after - before for before, after in zip(self._before, _ticks(), strict=True)]
        return spent[7] / sum(spent) if any(spent) else 0.0


def _ticks() -> list[int]:
    path = Path("/proc/stat")
    return [int(count) for count in path.read_text().split()[1:9]] if path.exists() else [0] * 8
