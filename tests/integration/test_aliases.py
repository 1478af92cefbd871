import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from keirin.store.tables import JobRow
from tests.integration.test_api import problem
from tests.support import pictures, samples

AT = "/v1/aliases/churn"
ROWS = samples.frame().dropna()[:60].to_dict("records")


def copies(stack, n):
    """The ids of a trained model and of copies of it."""
    model = stack.race(samples.trees_spec(max_epochs=1))["model"]
    content = stack.http.get(f"/v1/models/{model}/download").data
    uploads = ({"file": (io.BytesIO(content), "model.zip")} for _ in range(n - 1))
    return [model, *(stack.http.post("/v1/models", data=upload).json["id"] for upload in uploads)]


def point(stack, model, at=AT):
    response = stack.http.put(at, json={"model": model})
    assert response.status_code == 200, response.json
    return response.json


def test_each_rollback_undoes_one_move_and_the_history_keeps_them_all(stack):
    a, b, c = copies(stack, 3)
    assert [point(stack, model)["previous"] for model in (a, b, b, c)] == [None, a, a, b]
    assert [stack.http.post(f"{AT}/rollback").json["model"] for _ in range(2)] == [b, a]
    assert "no earlier model" in problem(stack.http.post(f"{AT}/rollback"), 409)
    assert point(stack, c)["previous"] == a

    history = [(move["model"], move["rollback"]) for move in stack.get(AT)["history"]]
    assert history == [(c, False), (a, True), (b, True), (c, False), (b, False), (a, False)]
    assert stack.http.delete(f"/v1/models/{a}").status_code == 204
    assert f"{a}, which is deleted" in problem(stack.http.post(f"{AT}/rollback"), 409)
    assert stack.get(AT)["model"] == c and len(stack.get(AT)["history"]) == 6


def test_a_model_cannot_be_deleted_while_it_has_an_alias(stack):
    (model,) = copies(stack, 1)
    point(stack, model)
    for name in (model, "churn"):
        assert 'has the alias "churn"' in problem(stack.http.delete(f"/v1/models/{name}"), 409)
    record = stack.get(f"/v1/models/{model}")
    assert stack.http.delete(f"/v1/jobs/{record['job']}").status_code == 204
    assert stack.get("/v1/models?q=CHURN")["items"] == [record | {"job": None, "aliases": ["churn"]}]
    assert [stack.http.delete(path).status_code for path in (AT, f"/v1/models/{model}", AT)] == [204, 204, 404]


def test_an_alias_stands_wherever_a_models_id_does(api):
    (model,) = copies(api, 1)
    point(api, model)
    assert point(api, "churn", "/v1/aliases/v1.2")["model"] == model
    assert [alias["name"] for alias in api.get("/v1/aliases?limit=1&cursor=churn")["items"]] == ["v1.2"]
    for rest in ("", "/insights", "/download", "/validation.csv"):
        with api.http.get(f"/v1/models/churn{rest}") as by_alias, api.http.get(f"/v1/models/{model}{rest}") as by_id:
            assert (by_alias.status_code, by_alias.data, by_alias.headers["Keirin-Model"]) == (200, by_id.data, model)
    for action in ("predict", "evaluate", "compare"):
        by_alias, by_id = (
            api.http.post(
                f"/v1/models/{name}/{action}", json={"rows": ROWS} | ({"other": name} if action == "compare" else {})
            )
            for name in ("v1.2", model)
        )
        assert (by_alias.status_code, by_alias.json) == (200, by_id.json)


def test_a_job_that_starts_from_an_alias_keeps_the_model_that_it_named(api, tmp_path):
    dataset = api.dataset_of_files(pictures.image_zip(tmp_path), folds=1)
    spec = {"race": {"max_epochs": 1}}
    model = api.race_on(dataset, definitions=[{"family": "convnet"}], **spec)["model"]
    point(api, model)
    path = api.start(dataset, start_from="churn", **spec)
    api.http.delete(AT)
    api.run()
    assert (api.get(path)["status"], api.get(path)["spec"]["start_from"]) == ("succeeded", model)


def test_owners_have_aliases_of_their_own(api):
    (ours,) = copies(api, 1)
    point(api, ours)
    ada, api.http = api.http, api.client_of("bob")
    assert 'no model with the alias "churn"' in problem(api.http.get("/v1/models/churn"), 404)
    assert "There is no model" in problem(api.http.put(AT, json={"model": ours}), 422)
    point(api, *copies(api, 1))
    assert ada.get(AT).json["model"] == ours != api.get(AT)["model"]


@pytest.mark.parametrize("name", ["mdl_1", "job_x", "a%20b", "-a", "é", "a%00", "a%0A", "a" * 101])
def test_a_name_that_could_be_misread_is_no_alias(api, name):
    assert "cannot be an alias" in problem(api.http.put(f"/v1/aliases/{name}", json={"model": "x"}), 422)
    problem(api.http.get(f"/v1/aliases/{name}"), 404)


def test_a_model_that_may_still_go_gets_no_alias(api):
    job = api.race(samples.trees_spec(max_epochs=1))
    packing = api.http.post(f"/v1/jobs/{job['id']}/models").json["id"]
    assert "still being packed" in problem(api.http.put(AT, json={"model": packing}), 409)
    with api.store.write() as tx:
        tx.get(JobRow, job["id"]).status = "running"  # as while it waits for an evaluator
    assert "has not ended" in problem(api.http.put(AT, json={"model": job["model"]}), 409)


def test_moves_that_come_at_once_are_made_one_after_another(stack):
    models = copies(stack, 6)

    def move(model):
        return stack.app.test_client().put(AT, json={"model": model}, headers=headers).status_code

    headers = {"Authorization": f"Bearer {stack.http.token}"}
    with ThreadPoolExecutor(len(models)) as pool:
        assert set(pool.map(move, models)) == {200}
    alias = stack.get(AT)
    assert sorted(move["model"] for move in alias["history"]) == models
    assert [alias["model"], alias["previous"]] == [move["model"] for move in alias["history"][:2]]
