"""Schemathesis sends what the OpenAPI document allows, and much that it does not, to a real stack."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support import samples
from tests.support.commands import up

# Real ids, so that requests get past the 404. Deleting comes in a run of its own, after the rest.
CONFIG = """
[parameters]
"path.dataset_id" = "{dataset}"
"path.job_id" = "{id}"
"path.model_id" = "{model}"
"header.Prefer" = "respond-async"
"""
EXAMPLES = os.environ.get("FUZZ_EXAMPLES", "25")


def test_schemathesis_finds_no_server_error(tmp_path, postgres, redis_url):
    with up(tmp_path / "home", 1, database_url=postgres.new_database(), broker_url=redis_url) as server:
        client = server.client
        job = client.wait(client.submit(client.upload(samples.frame()), samples.small_spec()))
        (tmp_path / "schemathesis.toml").write_text(CONFIG.format(**job))
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {server.env['KEIRIN_TOKEN']}", "--no-color", "--seed", "0"]
        command += ["--checks", "not_a_server_error,response_schema_conformance", "--max-examples", EXAMPLES]
        command += ["--phases", "coverage,fuzzing", "--suppress-health-check", "all"]
        env = os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "FUZZ_DATASET": job["dataset"]}
        env["SCHEMATHESIS_HOOKS"] = str(Path(__file__).with_name("fuzzing_hooks.py"))
        for methods in ("--exclude-method", "--include-method"):
            done = subprocess.run([*command, methods, "DELETE"], cwd=tmp_path, env=env, capture_output=True, text=True)
            print(done.stdout)
            assert done.returncode == 0, done.stderr
        assert job["id"] not in [other["id"] for other in client.jobs()]
    for log in (tmp_path / "home" / "logs").iterdir():
        assert [line for line in log.read_text().splitlines() if '"level": "error"' in line] == []
