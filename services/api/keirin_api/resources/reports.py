"""/v1/jobs/{id}/report.html"""

from flask import Response

from keirin.errors import ConflictError
from keirin_api import standalone
from keirin_api.context import current_store, racing_job
from keirin_api.parsing import Blueprint
from keirin_api.snapshot import snapshot_of
from keirin_api.web import SAFETY_HEADERS

blueprint = Blueprint("reports", __name__, url_prefix="/v1/jobs/<id:job_id>")


@blueprint.get("/report.html")
@blueprint.response(200, {"type": "string"}, content_type="text/html")
def get_html_report(job_id: str) -> Response:
    """The race and its winner, as one web page that needs no server. It quotes the model's worst mistakes."""
    store = current_store()
    with store.read() as tx:
        job = racing_job(tx, job_id)
        if job.children:
            raise ConflictError(f"Job {job_id} has no race of its own. Ask for the report of one of its children.")
        snapshot = snapshot_of(tx, store.blobs, job)
    return Response(standalone.document(snapshot), mimetype="text/html", headers=SAFETY_HEADERS)
