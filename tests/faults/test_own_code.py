"""The plain PyTorch example, on real services: no number of workers, size of chunk or crash changes a byte."""

import json

from tests.faults import cluster as clusters
from tests.support import servers
from tests.support.commands import alive, descendants, started
from tests.support.own_code import small_examples
from tests.support.waiting import until

# The example as it is, behind a file that can hold it in its fifth epoch.
HELD = """
import os, time
import tune_pytorch

def train(run):
    report = run.report
    def held(**figures):
        report(**figures)
        while run._epoch == 5 and os.path.exists(HOLD):
            open(HOLD + ".reached", "w").close()
            time.sleep(0.02)
    run.report = held
    tune_pytorch.train(run)
"""


def test_the_winner_and_its_bytes_follow_only_the_seed(tmp_path, postgres):
    folder, hold = small_examples(tmp_path / "examples"), tmp_path / "hold"
    (folder / "held.py").write_text(f"HOLD = {str(hold)!r}{HELD}")
    space = {"width": [16, 32], "dropout": {"float": [0, 0.5]}, "lr": {"float": [1e-4, 0.03], "log": True}}
    on = {"KEIRIN_ALLOW_CODE": "1", "KEIRIN_TOKEN_SCOPES": "code", "KEIRIN_BLOB_URL": str(tmp_path / "blobs")}

    def race(epochs_per_chunk, meanwhile=lambda: None):
        rules = {"max_epochs": 8, "eta": 2, "epochs_per_chunk": epochs_per_chunk}
        (tmp_path / "spec.json").write_text(
            json.dumps({"search": {"space": space, "count": 12, "batch": 4}, "race": rules})
        )
        arguments = ("--spec", tmp_path / "spec.json", "--maximize", "accuracy", "--out", tmp_path / "out", "--json")
        env = {"KEIRIN_URL": cluster.url, "KEIRIN_TOKEN": cluster._token}
        with started("tune", f"{folder}/held.py:train", *arguments, env=env) as process:
            meanwhile()
            job = json.loads(process.communicate()[0])
        with cluster.client() as client:
            curves = [
                [e["validation"] for e in client.definition(job, d["name"])["curve"]] for d in client.definitions(job)
            ]
        return job["winner"], job["reproducible"], curves, (tmp_path / "out/state.safetensors").read_bytes()

    def kill_workers_and_redis():
        until((tmp_path / "hold.reached").exists)
        doomed = [process for trainer in cluster.trainers() for process in descendants(trainer.process)]
        for part in (*cluster.trainers(), cluster.redis):
            part.kill()
        until(lambda: not alive(doomed))
        hold.unlink()
        cluster.redis.start()
        cluster.services["train-0"].start()

    with servers.Redis() as redis, clusters.Cluster(tmp_path, redis=redis, postgres=postgres, env=on) as cluster:
        cluster.add_api()
        cluster.add_worker("control", "schedule")
        cluster.add_worker("train-0")
        cluster.await_api()
        alone = race(epochs_per_chunk=8)
        assert alone[1] and len(alone[2]) == 12

        for name in ("train-1", "train-2"):
            cluster.add_worker(name)
        cluster.await_trainers()
        assert race(epochs_per_chunk=3) == alone
        assert len(cluster.sql("SELECT DISTINCT worker FROM tasks")) == 3

        hold.touch()
        assert race(epochs_per_chunk=1, meanwhile=kill_workers_and_redis) == alone
        assert cluster.sql("SELECT id FROM tasks WHERE crashes > 0")
