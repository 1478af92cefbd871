import os

import pytest
import torch

from tests.support import servers
from tests.support.commands import invoke


def test_a_sound_machine_passes_and_no_database_is_made(home):
    said = invoke("doctor").stdout
    headings = [line.split()[0] for line in said.splitlines() if not line.startswith(" ")]
    assert headings == ["Keirin", "Devices", "OpenMP", "Extras", "Home", "Database", "Broker", "Blobs"]
    assert "loads it" in said and "postgres" in said and "FAILED" not in said
    assert [path for path in home.rglob("*") if path.is_file()] == []


def test_every_store_that_does_not_answer_is_named_without_its_password(tmp_path):
    (tmp_path / "file").touch()
    env = {
        "KEIRIN_DATABASE_URL": f"postgresql://ada:s3cr3t@127.0.0.1:{servers.free_port()}/keirin",
        "KEIRIN_BROKER_URL": f"redis://:s3cr3t@127.0.0.1:{servers.free_port()}/0",
        "KEIRIN_BLOB_URL": str(tmp_path / "file" / "blobs"),
    }
    done = invoke("doctor", env=env, code=1)
    failed = [line.split()[0] for line in done.stdout.splitlines() if "FAILED: " in line]
    assert (failed, done.stderr) == (["Database", "Broker", "Blobs"], "Error: 3 checks failed.\n")
    assert "s3cr3t" not in done.stdout


def test_servers_that_answer_pass(postgres, redis_url):
    said = invoke("doctor", env={"KEIRIN_DATABASE_URL": postgres.new_database(), "KEIRIN_BROKER_URL": redis_url}).stdout
    assert "answers, and is empty" in said and "Redis answers" in said


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a torch that cannot open CUDA")
def test_it_says_why_a_gpu_is_not_used(tmp_path):
    (tmp_path / "nvidia-smi").touch(0o755)
    said = invoke("doctor", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}).stdout
    with pytest.raises(Exception) as cause:
        torch.ones(1, device="cuda")
    assert f"cuda:0: GPU is not used: {str(cause.value)[:30]}" in said and ", on cpu." in said
