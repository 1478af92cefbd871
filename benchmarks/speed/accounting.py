"""What a job's workers did with their time, from its `chunk.done` events and its curves."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

Record = Mapping[str, Any]

IDLE = ("idle at rungs", "idle beside the last survivor")
USES = ("before the first chunk", "warming up", "training", "validation", "checkpoints", "queue", *IDLE)


def observe(client: Any, job: Record) -> dict[str, Any]:
    """The arguments of `account`, as the API gives them."""
    chunks = [event["data"] for event in client.events(job, follow=False) if event["event"] == "chunk.done"]
    curves = {d["name"]: client.definition(job, d["name"])["curve"] for d in client.definitions(job)}
    phases = {name: [epoch["seconds"] for epoch in curve] for name, curve in curves.items()}
    return {"chunks": chunks, "phases": phases}


def account(
    chunks: Sequence[Record], phases: Mapping[str, Sequence[Record]], *, n_workers: int, is_warm: bool
) -> dict[str, float]:
    """The mean worker's seconds for each of USES. They add up to the time from the job's creation to its last commit.

    `phases` has each definition's seconds by phase, for every epoch. Unless the workers are warm, what a worker's first
    chunk takes beyond its epochs counts as warming up, and not as queue.
    """
    spent, by_worker = dict.fromkeys(USES, 0.0), defaultdict(list)
    for chunk in sorted(chunks, key=lambda chunk: chunk["started"]):
        by_worker[chunk["worker"]].append(chunk)
    commits = sorted(chunk["ended"] for chunk in chunks)
    last = max(chunks, key=lambda chunk: chunk["ended"])["name"]
    alone_from = max((chunk["ended"] for chunk in chunks if chunk["name"] != last), default=0.0)

    def note_idle(start: float, end: float, n_idle: int = 1) -> None:
        turn = min(max(alone_from, start), end)
        for use, seconds in zip(IDLE, (turn - start, end - turn), strict=True):
            spent[use] += n_idle * seconds

    note_idle(0.0, commits[-1], n_workers - len(by_worker))
    for own in by_worker.values():
        spent["before the first chunk"] += own[0]["started"]
        note_idle(own[-1]["ended"], commits[-1])
        for before, chunk in zip([None, *own], own, strict=False):
            rest = chunk["ended"] - chunk["started"]
            for epoch in phases[chunk["name"]][chunk["from_epoch"] : chunk["to_epoch"]]:
                for phase, seconds in epoch.items():
                    spent[{"validation": "validation", "checkpoint": "checkpoints"}.get(phase, "training")] += seconds
                    rest -= seconds
            spent["queue" if before or is_warm else "warming up"] += rest
            if before:
                # Only a commit makes a chunk ready, so this one was on its way since the last commit at the latest.
                n_earlier = bisect_right(commits, chunk["started"])
                ready = max([before["ended"], *commits[:n_earlier][-1:]])
                note_idle(before["ended"], ready)
                spent["queue"] += chunk["started"] - ready
    return {use: seconds / n_workers for use, seconds in spent.items()}
