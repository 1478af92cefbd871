"""/v1/datasets"""

import os
from contextlib import nullcontext
from typing import Any

from flask import request
from flask_smorest.fields import Upload
from marshmallow import ValidationError, fields, validates_schema
from sqlalchemy import select

from keirin.checks import StrictSchema, choice, described, flag, plain_text, text, whole
from keirin.data.options import FILE_KINDS, FILE_PARTS, MOST_FOLDS, DatasetOptions, parse_image_size, parse_kinds
from keirin.errors import ConflictError, InputError
from keirin.statuses import ENDED_JOB, DatasetStatus, ModelStatus
from keirin.store import additions
from keirin.store.database import Transaction
from keirin.store.garbage import blob_keys
from keirin.store.tables import AdditionRow, DatasetRow, JobRow, ModelRow
from keirin.targets import TASKS
from keirin_api import filters, idempotency
from keirin_api.context import current_store, owned
from keirin_api.derived_datasets import derived, start_preparing
from keirin_api.paging import newest_first, page_schema
from keirin_api.parsing import MULTIPART, Blueprint, NewNameSchema, a_file, packed, upload_name
from keirin_api.records import accepted, dataset_record
from keirin_api.schemas.datasets import DatasetSchema
from keirin_api.waiting import polls

_SECONDS_FOR_A_VERDICT = 5

blueprint = Blueprint("datasets", __name__, url_prefix="/v1/datasets")


def _class_name(name: str) -> None:
    plain_text(name)
    if not name.strip():
        raise ValidationError("A class needs a name.")


class NewDatasetSchema(StrictSchema):
    """A multipart form."""

    file = fields.List(
        Upload(validate=a_file),
        metadata=described(
            "A table, or an archive with a folder for each class. With `class`, it may be any files, and be repeated."
        ),
    )
    of_class = text(data_key="class", validate=_class_name, doc="The class of all the files that are sent.")
    part = choice(FILE_PARTS, doc="Where added files go. Left out, they are split.")
    test = Upload(validate=a_file, metadata=described("Your own test rows or files. Left out, a fifth is held back."))
    label = text(doc="The column to predict. Left out, it is the last.")
    task = choice([*TASKS, "classification"], doc="Left out, it follows from the label.")
    drop = fields.List(fields.String(), metadata=described("A column to leave out. It may be repeated."))
    kind = fields.List(
        fields.String(), metadata=described("`COLUMN=KIND` says how a column is read. It may be repeated.")
    )
    weight = fields.String(metadata=described("The column that says how much each row counts."))
    group = fields.String(metadata=described("Rows with the same value in this column stay in one part."))
    order_by = fields.String(metadata=described("The latest rows by this column are held back."))
    folds = whole(1, MOST_FOLDS, strict=False, doc="Left out, it is 5 for a small table, and otherwise 1.")
    folds_below = whole(
        0,
        strict=False,
        doc="A table is small if it has fewer rows than this, not counting test rows. Left out, it is 4,000.",
    )
    no_test = flag(doc="Holds back no test part.")
    seed = whole(0, 2**32 - 1, strict=False, doc="That of the split. Left out, it is 0.")
    encoding = text(
        doc="That of the text in `file` and `test`. Left out, it is detected. The table in `from` is not read again."
    )
    read_as = choice(FILE_KINDS, doc="What the files are. `files` is raw bytes.")
    image_size = text(doc="Such as `64` or `64x48`. Left out, it follows the images.")
    channels = whole(1, 3, strict=False, doc="1 for grey, 3 for colour. Left out, it follows the images.")
    parent = text(
        data_key="from",
        validate=plain_text,
        doc="A dataset whose rows or files to share. Fields that are left out keep its values, unless a new "
        "one rules them out. An empty `drop`, `kind`, `weight`, `group` or `order_by` clears it.",
    )

    @validates_schema
    def _one_source(self, given: dict[str, Any], **_: Any) -> None:
        if "file" not in given and ("parent" not in given or "of_class" in given or "part" in given):
            raise ValidationError("Send a file, or `from` with the id of a dataset.", "file")
        if len(given.get("file", ())) > 1 and not _adds_files(given):
            raise ValidationError("Given more than once. Several files need a `class`.", "file")
        if "part" in given and not _adds_files(given):
            raise ValidationError("Applies to files that are sent with `class` or `from`.", "part")


def _adds_files(given: dict[str, Any]) -> bool:
    return "file" in given and ("parent" in given or "of_class" in given)


@blueprint.post("")
@blueprint.doc(parameters=[idempotency.HEADER])
@blueprint.arguments(NewDatasetSchema, location="form", content_type=MULTIPART)
@blueprint.response(202, DatasetSchema)
def create_dataset(given: dict[str, Any]) -> Any:
    """Upload a table or an archive of files, add files to a dataset, or derive one from another.

    The answer waits a few seconds for the file to be read, so that most bad input is refused here.
    `Prefer: respond-async` skips the wait.
    """
    adds_files = _adds_files(given)
    files, test = given.pop("file", []), given.pop("test", None)
    for field, upload in (("file", files[0] if len(files) == 1 else None), ("test", test)):
        if upload is not None and os.fstat(upload.stream.fileno()).st_size == 0:
            message = f"{upload_name(upload)}: the file is empty."
            raise InputError(message, fields={field: message})
    # An empty field takes back what the dataset in `from` has.
    given |= {key: None for key in ("weight", "group", "order_by") if given.get(key) == ""}
    given |= {key: list(filter(None, given[key])) for key in ("drop", "kind") if key in given}
    if "kind" in given:
        given["kinds"] = parse_kinds(given.pop("kind"))
    if "image_size" in given:
        given["image_size"] = parse_image_size(given["image_size"])
    options = {key: value for key, value in given.items() if key not in ("parent", "of_class", "part")}

    def create(tx: Transaction, file_key: str | None, test_key: str | None) -> DatasetRow:
        added = [AdditionRow(upload=file_key, label=given.get("of_class"), part=given.get("part"))] * adds_files
        if "parent" in given:
            parent = owned(tx, DatasetRow, given["parent"], lock=True, field="from")
            if adds_files and parent.table:
                problem = f"Dataset {parent.id} is a table, so no files can be added. Send a file or `from`."
                raise InputError.at("file", problem)
            if given.get("encoding") and parent.table and test is None:
                raise InputError.at("encoding", "The dataset in `from` has been read already. Send its file again.")
            row = derived(parent, options, has_new_test=test is not None)
            added = [*additions.of(tx, parent.id), *added]
        elif adds_files:
            row = DatasetRow(name="the added files", options=DatasetOptions(**options))
        else:
            row = DatasetRow(name=upload_name(files[0]), upload=file_key, options=DatasetOptions(**options))
        if test is not None:
            row.test_name, row.test_upload, row.test_table = upload_name(test), test_key, None
        return start_preparing(tx, row, added)

    with packed(files) if adds_files else nullcontext(next(iter(files), None)) as file:
        row = idempotency.create_once(DatasetRow, given, create, [file, test])
    if "respond-async" not in request.headers.get("Prefer", ""):
        row = _await_verdict(row)
    return accepted(dataset_record(row), "datasets")


@blueprint.get("")
@blueprint.arguments(filters.SearchQuerySchema, location="query")
@blueprint.response(200, page_schema(DatasetSchema))
def list_datasets(query: dict[str, Any]) -> Any:
    """List datasets, newest first."""
    with current_store().read() as tx:
        return newest_first(tx, DatasetRow, query, dataset_record, *filters.of_datasets(query))


@blueprint.get("/<id:dataset_id>")
@blueprint.response(200, DatasetSchema)
def get_dataset(dataset_id: str) -> Any:
    """Show a dataset, and how its file was read."""
    with current_store().read() as tx:
        return dataset_record(owned(tx, DatasetRow, dataset_id))


@blueprint.patch("/<id:dataset_id>")
@blueprint.arguments(NewNameSchema)
@blueprint.response(200, DatasetSchema)
def rename_dataset(given: dict[str, Any], dataset_id: str) -> Any:
    """Rename a dataset. Models still record the name of its file."""
    with current_store().write() as tx:
        row = owned(tx, DatasetRow, dataset_id, lock=True)
        row.title = given.get("name", row.title)
        return dataset_record(row)


@blueprint.delete("/<id:dataset_id>")
@blueprint.response(204)
def delete_dataset(dataset_id: str) -> None:
    """Delete a dataset that no unfinished job needs. Its jobs and models stay."""
    with current_store().write() as tx:
        _remove(tx, owned(tx, DatasetRow, dataset_id, lock=True))


def _await_verdict(row: DatasetRow) -> DatasetRow:
    for _ in polls(_SECONDS_FOR_A_VERDICT):
        with current_store().read() as tx:
            row = owned(tx, DatasetRow, row.id)
        if row.status != DatasetStatus.PREPARING:
            break
    if row.status == DatasetStatus.FAILED:
        with current_store().write() as tx:
            if _user_of(tx, row) is None:
                _remove(tx, owned(tx, DatasetRow, row.id, lock=True))
        raise InputError(row.error or "")
    return row


def _user_of(tx: Transaction, row: DatasetRow) -> str | None:
    is_packing = select(ModelRow).where(ModelRow.job_id == JobRow.id, ModelRow.status == ModelStatus.PACKING).exists()
    return tx.scalar(select(JobRow.id).where(JobRow.dataset_id == row.id, JobRow.status.not_in(ENDED_JOB) | is_packing))


def _remove(tx: Transaction, row: DatasetRow) -> None:
    if job_id := _user_of(tx, row):
        raise ConflictError(f"Job {job_id} still needs dataset {row.id}. Wait for it, or cancel it.")
    additions.clear(tx, row.id)
    tx.release(*blob_keys(row))
    tx.delete(row)
