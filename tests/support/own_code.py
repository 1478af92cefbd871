"""Sends a user's code to the API as any program could, and keeps a small copy of the examples."""

import gzip
import hashlib
import io
import shutil
import textwrap
import zipfile

from tests.support.inline import Inline
from tests.support.samples import ROOT


def zipped(**modules):
    """Each is a file's text, by its name less .py. Returns the zip and its path under /v1."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in modules.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.py"), textwrap.dedent(text).lstrip("\n"))
    return content.getvalue(), f"/v1/code/{hashlib.sha256(content.getvalue()).hexdigest()}"


def listed(*params):
    return [{"name": f"d{place}", "params": one} for place, one in enumerate(params)]


class InlineWithCode(Inline):
    def __init__(self, settings):
        super().__init__(settings)
        self.http = self.client_of("ada", ["code"])

    def post_code(self, script, **spec):
        content, path = zipped(train=script)
        assert self.http.put(path, data={"file": (io.BytesIO(content), "code.zip")}).status_code == 200
        direction = {} if "minimize" in spec else {"maximize": "score"}
        return self.http.post(f"{path}/jobs", json={"function": "train.py:train", **direction, **spec})

    def start_code(self, script, **spec):
        response = self.post_code(script, **spec)
        assert response.status_code == 202, response.json
        return response.headers["Location"]

    def tune(self, script, **spec):
        location = self.start_code(script, **spec)
        self.run()
        return self.get(location)

    def output(self, job, name=None):
        found = self.events(job, "definition.output")
        return "\n".join(data["text"] for data in found if name in (None, data["name"]))

    def state(self, job, name=None):
        with self.http.get(
            f"/v1/jobs/{job['id']}/state.safetensors", query_string=name and {"definition": name}
        ) as got:
            assert got.status_code == 200, got.json
            return got.data

    def close(self):
        self.slot.code.stop()
        self.store.close()


def small_examples(folder, n_rows=1000):
    """The examples, with their Adult file cut short."""
    shutil.copytree(ROOT / "examples", folder, ignore=shutil.ignore_patterns("plugins", "__pycache__"))
    lines = gzip.decompress((folder / "adult.csv.gz").read_bytes()).splitlines(keepends=True)
    (folder / "adult.csv.gz").write_bytes(gzip.compress(b"".join(lines[: n_rows + 1]), mtime=0))
    return folder
