"""The leaderboard that a winner carries. It holds nothing that follows the clock, so equal races give equal bytes."""

import json

from keirin.model.bundle import LEADERBOARD, Bundle
from keirin.store import definitions
from keirin.store.database import Transaction
from keirin.store.tables import JobRow

_MOST_DEFINITIONS = 100


def with_leaderboard(bundle: Bundle, tx: Transaction, job: JobRow) -> Bundle:
    weights = {member.name: member.weight for member in bundle.manifest.members}
    rows = definitions.ranked(tx, job)
    if len(weights) == 1:
        rows.sort(key=lambda row: row.name not in weights)
    if job.stop_at_reached:  # how far the rivals got is then a matter of timing
        rows = rows[:1]
    entries = [
        {
            "name": row.name,
            "family": row.spec.family,
            "score": row.score,
            "status": row.status,
            "epoch": row.epoch,
            "best_epoch": row.best_epoch,
            "weight": weights.get(row.name, 0.0),
            **row.spec.settings(),
        }
        for row in rows[:_MOST_DEFINITIONS]
    ]
    return Bundle.create(bundle.manifest, bundle.files | {LEADERBOARD: json.dumps(entries).encode()})
