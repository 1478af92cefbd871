"""What a table's permutation importance may cost. The scheduler leaves that much of a `time` for it."""

ROWS_FOR_IMPORTANCE = 20_000  # each counted once for every net or forest that predicts it
SHARE_OF_TIME = 0.03
