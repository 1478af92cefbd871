"""/v1/datasets/{id}/preview: what the web page shows beside a dataset's record."""

from typing import Any

from marshmallow import Schema, fields

from keirin.checks import described
from keirin.metrics.scoring import names_for
from keirin.store.tables import DatasetRow
from keirin_api.context import current_store, owned
from keirin_api.parsing import Blueprint

blueprint = Blueprint("previews", __name__, url_prefix="/v1")


class PreviewSchema(Schema):
    """A look into a dataset."""

    columns = fields.List(fields.Dict(), metadata=described("Of a table: each one's name and first cells."))
    files = fields.List(fields.Dict(), metadata=described("Of a set of files: a few, with their classes."))
    options = fields.Dict(metadata=described("What was asked for when the dataset was made."))
    test = fields.String(allow_none=True, metadata=described("The name of your own test file."))
    metrics = fields.List(fields.String(), metadata=described("Those that suit its task, the default first."))


@blueprint.get("/datasets/<id:dataset_id>/preview")
@blueprint.response(200, PreviewSchema)
def get_preview(dataset_id: str) -> Any:
    """Show a few of a dataset's cells or files, and the options that it was read with. A failed one has these too."""
    with current_store().read() as tx:
        row = owned(tx, DatasetRow, dataset_id)
        samples, profile = row.samples or {}, row.profile
    if profile and profile.kind == "table" and not samples:  # it is older than samples are
        samples = {"columns": [{"name": name, "cells": []} for name in profile.names]}
    metrics = dict.fromkeys([profile.target.default_metric, *names_for(profile.task)]) if profile else ()
    options = {key: value for key, value in row.options.to_json().items() if key not in ("parent", "like")}
    return {**samples, "options": options, "test": row.test_name, "metrics": list(metrics)}
