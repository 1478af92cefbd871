"""Aliases, webhooks and scopes on real services."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support import samples
from tests.support.commands import invoke
from tests.support.receiver import receiver
from tests.support.waiting import until

ROW = {"height": 0.3, "width": -1.2, "colour": "red"}


def test_moving_an_alias_under_a_stream_of_predictions_fails_none_of_them(server, trained):
    client, old = server.client, trained.job["model"]
    new = client.wait(client.submit(trained.job["dataset"], samples.trees_spec(1)))["model"]
    expected = {model: client.predict(model, ROW) for model in (old, new)}
    assert expected[old] != expected[new]
    token = invoke("token", "create", "--scope", "predict", env=server.env).stdout.strip()
    client.set_alias("live", old)
    answers, is_over = [], threading.Event()

    def stream():
        with httpx.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as http:
            while not is_over.is_set():
                answers.append(http.post(f"{server.url}/v1/models/live/predict", json={"rows": [ROW]}))

    def await_answer_of(alias):
        n_before = len(answers)
        until(lambda: any(one.headers.get("Keirin-Model") == alias["model"] for one in answers[n_before:]))

    with ThreadPoolExecutor(3) as pool:
        streams = [pool.submit(stream) for _ in range(3)]
        try:
            for _ in range(5):
                await_answer_of(client.set_alias("live", new))
                await_answer_of(client.rollback_alias("live"))
        finally:
            is_over.set()
    assert [one.exception() for one in streams] == [None] * 3
    assert {answer.status_code for answer in answers} == {200}
    assert all(answer.json()["predictions"] == expected[answer.headers["Keirin-Model"]] for answer in answers)
    assert (
        "needs the scope `write`"
        in invoke("alias", "delete", "live", env=server.env | {"KEIRIN_TOKEN": token}, code=2).stderr
    )
    client.delete_alias("live")


def test_a_worker_tells_of_the_end_of_a_fit(server, folder):
    with receiver() as ours:
        job = json.loads(
            invoke(
                "fit",
                "binary.csv",
                "--spec",
                "spec.json",
                "--folds",
                1,
                "--webhook",
                ours.url,
                "--json",
                env=server.env,
            ).stdout
        )
        until(lambda: "Its webhook: delivered." in invoke("status", job["id"], env=server.env).stdout)
    assert [json.loads(post.body)["data"]["model"] for post in ours.posts] == [job["model"]]
