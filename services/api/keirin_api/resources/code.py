"""/v1/code: a user's own code, and the jobs that race it. No other route takes code."""

import hashlib
from dataclasses import replace
from typing import Any

from flask_smorest.fields import Upload
from marshmallow import Schema, fields
from sqlalchemy.exc import IntegrityError

from keirin.checks import StrictSchema, described
from keirin.errors import InputError, NotFoundError, quoted
from keirin.planning.own_code import plan_code
from keirin.spec.code_schema import CodeSpecSchema
from keirin.spec.hashing import for_hashing
from keirin.spec.records import JobSpec
from keirin.store.database import Transaction
from keirin.store.tables import CodeRow, JobRow
from keirin.tuning import archive
from keirin_api import auth, idempotency, quotas
from keirin_api.context import current_owner, current_store
from keirin_api.job_submission import submit_code
from keirin_api.parsing import MULTIPART, Blueprint, a_file
from keirin_api.records import accepted
from keirin_api.resources import jobs
from keirin_api.schemas.jobs import JobSchema

blueprint = Blueprint("code", __name__, url_prefix="/v1/code/<string:digest>")
blueprint.before_request(auth.require_code)


class NewCodeSchema(StrictSchema):
    file = Upload(required=True, validate=a_file, metadata=described("A zip of the script's folder."))


class CodeSchema(Schema):
    digest = fields.String(metadata=described("The zip's SHA-256."))


@blueprint.put("")
@blueprint.arguments(NewCodeSchema, location="form", content_type=MULTIPART)
@blueprint.response(200, CodeSchema)
def put_code(given: dict[str, Any], digest: str) -> Any:
    """Store a zip of code under its SHA-256."""
    file, store = given["file"].stream, current_store()
    archive.check(file)
    if (actual := hashlib.file_digest(file, "sha256").hexdigest()) != digest:
        raise InputError(f"The file's SHA-256 is {actual}, and not {quoted(digest, longest=70)}.")
    file.seek(0)
    quotas.check_disk([given["file"]])
    key = store.blobs.put(file)
    try:
        with store.write() as tx:
            row = tx.get(CodeRow, (current_owner(), digest), with_for_update=True)
            tx.release(row.content if row else None)
            tx.merge(CodeRow(owner=current_owner(), digest=digest, content=key, used_at=tx.now))
    except IntegrityError:  # the same request, sent twice at once
        store.blobs.delete(key)
    return {"digest": digest}


@blueprint.get("")
@blueprint.response(200, CodeSchema)
def get_code(digest: str) -> Any:
    """Tell whether the server has this code, and if so keep it for another day."""
    with current_store().write() as tx:
        return {"digest": _used(tx, digest).digest}


@blueprint.post("/jobs")
@blueprint.doc(parameters=[idempotency.HEADER, jobs.SPENT])
@blueprint.arguments(CodeSpecSchema)
@blueprint.response(202, JobSchema)
def create_code_job(spec: JobSpec, digest: str) -> Any:
    """Start a race of a function in this code."""
    assert spec.code is not None
    spec, spent = replace(spec, code=replace(spec.code, digest=digest)), jobs.seconds_spent()
    job = idempotency.create_once(
        JobRow,
        for_hashing(spec),
        lambda tx: submit_code(tx, spec, _used(tx, digest), spent),
        check=lambda: plan_code(spec),
    )
    return accepted(jobs.record_of(job.id), "jobs")


def _used(tx: Transaction, digest: str) -> CodeRow:
    row = tx.get(CodeRow, (current_owner(), digest), with_for_update=True) if digest.isalnum() else None
    if row is None:
        raise NotFoundError(f"There is no code {quoted(digest, longest=70)}. Send it first.")
    row.used_at = tx.now
    return row
