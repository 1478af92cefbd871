"""Scores a packed model. The test part is stored raw, so a fault in packing shows before the job succeeds."""

import json
from dataclasses import replace

from keirin.metrics.uncertainty import Scored
from keirin.model.bundle import Bundle
from keirin.runtime import imports
from keirin.store.tables import DatasetRow
from keirin_worker.runtime.lease import Lease
from keirin_worker.runtime.slot import Slot


def scored(
    slot: Slot, lease: Lease, dataset: DatasetRow, bundle: Bundle, validated: Scored | None = None
) -> tuple[Bundle, bytes]:
    """The bundle with its test scores, and its insights. Without a test part, those come from `validated`."""
    imports.arrow_without_pandas()
    from keirin_worker.packing.insights import document  # only now, since its parsers would delay the first chunk

    assert lease.job and lease.job.plan and dataset.baseline
    if dataset.test_part is None:
        assert validated is not None
        insights = document.of_predictions(bundle.manifest, dataset.baseline, validated, part="validation")
    else:
        with slot.store.blobs.local(dataset.test_part) as path:
            insights = document.of_test_part(
                bundle, dataset.baseline, path, device=str(slot.device), budget=lease.job.plan.time, on_step=lease.check
            )
    metrics, columns = insights["metrics"], (insights["importance"] or {}).get("columns", ())
    test, baseline = (
        {name: figures[key] for name, figures in metrics.items() if figures[key] is not None and dataset.test_part}
        for key in ("value", "baseline")
    )
    manifest = replace(
        bundle.manifest,
        test=test,
        baseline=baseline,
        test_is_before_refit=False,
        intervals={name: [one["low"], one["high"]] for name, one in metrics.items() if one["low"] is not None},
        beats_baseline=insights["beats_baseline"],
        importance={column["name"]: column["worsening"] for column in columns},
    )
    return replace(bundle, manifest=manifest), json.dumps(insights).encode()
