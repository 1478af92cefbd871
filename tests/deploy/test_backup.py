"""The manual's order for a backup, taken while a race goes on: blobs, database, blobs."""

import io
import os
import subprocess
from dataclasses import replace

from keirin.settings import Settings
from keirin_worker.runtime import garbage, sweeper
from tests.support import samples
from tests.support.inline import Inline


def copy_blobs(source, target):
    target.mkdir(parents=True, exist_ok=True)
    subprocess.run(["sh", "-c", 'tar -cC "$0" . | tar -xC "$1"', source, target], check=True)


def test_a_restored_store_has_its_models_and_finishes_its_race_with_the_same_bits(postgres, tmp_path, caplog):
    blobs, backup, dump = tmp_path / "live/blobs", tmp_path / "restored/blobs", tmp_path / "keirin.dump"
    settings = Settings(home=blobs.parent, database_url=postgres.new_database())
    live = Inline(settings)
    model = f"/v1/models/{live.race()['model']}"
    archive = live.http.get(f"{model}/download").data
    job = live.submit(samples.small_spec(policy="none", epochs_per_chunk=1))

    live.run(until=lambda: live.get(job)["epochs_trained"] == 3)
    copy_blobs(blobs, backup)
    live.run(until=lambda: live.get(job)["epochs_trained"] == 7)
    later = live.http.post("/v1/models", data={"file": (io.BytesIO(archive), "model.zip")}).headers["Location"]
    subprocess.run([postgres.programs / "pg_dump", "-Fc", "-f", dump, settings.database_url], check=True)
    live.run()
    assert live.http.delete(model).status_code == 204
    copy_blobs(blobs, backup)

    settings = replace(settings, home=backup.parent, database_url=postgres.new_database())
    subprocess.run([postgres.programs / "pg_restore", "-d", settings.database_url, dump], check=True)
    restored = Inline(replace(settings, sweep_seconds=1e-6))
    assert restored.get(job)["epochs_trained"] == 7
    assert restored.http.get(f"{model}/download").data == archive  # only the first copy has it
    assert restored.http.get(f"{later}/download").data == archive  # only the second
    sweeper.sweep(restored.store)
    restored.run()
    assert "training again what was lost" in caplog.text  # neither has the checkpoints that the dump names
    assert restored.outcome(job) == live.outcome(job)

    for path in backup.iterdir():
        os.utime(path, (0, 0))
    garbage.collect_orphans(restored.store)
    assert len(restored.blobs()) == len(live.blobs()) + 3  # a deleted model, its insights and its validation.csv
    for stack in (live, restored):
        stack.store.close()
