"""`keirin.fit`, `keirin.load` and `keirin.Client`."""

import numpy as np
import psutil
import pytest

import keirin
from tests.support import samples
from tests.support.commands import alive


def test_fit_takes_a_dataframe_and_gives_a_model_that_load_gives_again(folder):
    def table(seed):
        rows = samples.frame(seed=seed)
        return rows.assign(label=(rows["label"] == "yes").astype(int), site="north")

    earlier, events = set(psutil.Process().children(recursive=True)), []
    with pytest.warns(UserWarning, match='"site" is ignored') as caught:
        model = keirin.fit(table(0), "label", spec=samples.small_spec(), workers=1, on_event=events.append)
    assert caught[0].filename == __file__
    assert not alive(set(psutil.Process().children(recursive=True)) - earlier)
    assert (events[-1]["event"], events[-1]["data"]["status"]) == ("job.status", "succeeded")
    assert not (folder / "model").exists()

    new = table(1)
    truth = new.pop("label")
    assert model.classes_.tolist() == [0, 1] and (model.predict(new) == truth).mean() > 0.8
    model.save("saved")
    np.testing.assert_array_equal(keirin.load("saved").predict_proba(new), model.predict_proba(new))


def test_fit_on_a_server_warns_and_raises_what_the_command_prints(server, folder, monkeypatch):
    monkeypatch.setenv("KEIRIN_TOKEN", server.env["KEIRIN_TOKEN"])
    rows, spec = samples.frame("regression"), samples.small_spec(max_epochs=9)
    with pytest.warns(UserWarning, match="No definition reached stop_at") as caught:
        model = keirin.fit(rows, spec=spec, stop_at=0.001, out="saved", server=server.url)
    assert caught[0].filename == __file__
    assert model.evaluate(rows)["r2"] > 0.7 and keirin.load("saved").manifest == model.manifest

    with pytest.raises(keirin.InputError, match='Did you mean "label"'):
        keirin.fit(rows, "lable", server=server.url)
    doomed = {"definitions": [samples.definition("diverges", optimizer="sgd", lr=1e30)]}
    with pytest.raises(keirin.JobError, match="diverged") as raised:
        keirin.fit(rows, spec=doomed, server=server.url)
    assert raised.value.job["status"] == "failed"


def test_the_client_uploads_submits_waits_predicts_and_downloads(server, folder, monkeypatch):
    monkeypatch.setenv("KEIRIN_URL", server.url)
    monkeypatch.setenv("KEIRIN_TOKEN", server.env["KEIRIN_TOKEN"])
    events, rows = [], samples.frame(n_rows=20, seed=1).drop(columns="label")
    with keirin.Client() as client:
        dataset = client.upload(samples.frame(), label="label")
        job = client.wait(client.submit(dataset, samples.small_spec(), metric="accuracy"), on_event=events.append)
        assert job["metric"] == "accuracy" and job in client.jobs()
        assert sum(event["event"] == "definition.epoch" for event in events) == job["epochs_trained"]
        assert list(client.events(job, after=events[3]["id"])) == events[4:]

        model = keirin.load(client.download(job["model"]))
        for given in (rows, rows.to_dict("records")):
            answers = client.predict(job["model"], given)
            assert [answer["prediction"] for answer in answers] == model.predict(rows).tolist()
            served = [[answer["probabilities"][name] for name in model.classes_] for answer in answers]
            np.testing.assert_allclose(served, model.predict_proba(rows), atol=1e-6)

        with pytest.raises(keirin.InputError) as refused:
            client.submit(dataset, race={"eta": 1})
        assert list(refused.value.fields) == ["race.eta"]
        client.delete(job)
        with pytest.raises(keirin.ServerError) as missing:
            client.get(job)
        assert missing.value.status == 404


def test_wait_goes_on_when_the_event_stream_ends_before_the_job(server, endless_job, monkeypatch):
    """A proxy may end a long response cleanly, as the server does here when told not to follow."""
    client, ids, n_streams = server.client, [], 0

    def cut_short(job, *, after):
        nonlocal n_streams
        n_streams += 1
        if n_streams == 2:
            client.cancel(job)
        return keirin.Client.events(client, job, after=after, follow=False)

    monkeypatch.setattr(client, "events", cut_short)
    with pytest.raises(keirin.JobError, match="cancelled"):
        client.wait(endless_job, lambda event: ids.append(event["id"]))
    assert ids == [event["id"] for event in keirin.Client.events(client, endless_job)]
