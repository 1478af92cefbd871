"""Workers and Redis die while a featurizer is at work."""

from tests.support import contents, pictures
from tests.support.commands import contents as files_of
from tests.support.waiting import until

DEFINITIONS = [{"name": f"l2-{l2}", "family": "on_gated_features", "params": {"l2": l2}} for l2 in (1, 4)]


def test_a_crash_among_the_pieces_of_features_changes_nothing(cluster, tmp_path):
    def pieces(status):
        return cluster.sql(
            "SELECT * FROM tasks WHERE job_id = %s AND name = 'compute_features' AND status = %s", job["id"], status
        )

    def outcome():
        done = client.wait(job)
        assert done["reproducible"] and len(pieces("done")) == 4
        return done["winner"], files_of(client.download(done, tmp_path / done["id"]))

    with cluster.client() as client:
        dataset = client.upload(
            pictures.write_zip(tmp_path / "data.zip", contents.with_table(*contents.mixed(120))), folds=2
        )
        job = client.submit(dataset, definitions=DEFINITIONS, race={"max_epochs": 2})
        undisturbed = outcome()

        cluster.gate.allow(1)
        job = client.submit(dataset, definitions=DEFINITIONS, race={"max_epochs": 2})
        until(lambda: pieces("done") and pieces("leased"))
        for part in (*(trainers := cluster.trainers()), cluster.redis):
            part.kill()
        cluster.redis.start()
        trainers[0].start()
        cluster.gate.open()
        assert outcome() == undisturbed
        assert any(piece.crashes for piece in pieces("done"))
