"""The `keirin` command, but `fit` writes what its private API knows to watched.json before that API goes."""

import json
import time
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.speed.accounting import Record, observe
from keirin.sdk import fitting
from keirin_cli.main import main


def follow_and_note(follow: fitting.Follow, client: Any, dataset: Record, job: Record) -> Record:
    job = follow(client, dataset, job)
    succeeded, observed = time.time(), observe(client, job)
    uploaded, submitted = (datetime.fromisoformat(record["created_at"]).timestamp() for record in (dataset, job))
    moments = {"uploaded": uploaded, "submitted": submitted, "succeeded": succeeded, "noted": time.time()}
    Path("watched.json").write_text(json.dumps({"moments": moments, "observed": observed}))
    return job


if __name__ == "__main__":
    carry_out = fitting.carry_out
    fitting.carry_out = lambda order, follow: carry_out(order, partial(follow_and_note, follow))
    main()
