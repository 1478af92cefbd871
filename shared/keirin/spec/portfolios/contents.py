"""The portfolio for raw bytes: those of files, or of a table's text."""

from keirin.spec.entries import entry
from keirin.spec.portfolios.effort import Effort
from keirin.spec.records import Definition


def portfolio(effort: Effort, *, is_rival: bool = False) -> list[Definition]:
    """With `is_rival` they race beside a table's own portfolio, and only the cheap one does."""
    batch_size = effort.batch_size(32)
    pace = effort.pace(9 * max(effort.parts.train, 20 * batch_size), batch_size)
    families = ["byte_convnet"] if is_rival else ["byte_convnet", "perceiver"]
    return [entry(family, family, {}, heat=family, **pace) for family in families]
