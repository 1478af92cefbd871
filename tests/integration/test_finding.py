"""Names, tags, filters and search, and the scopes of tokens."""

import io

import pytest

from keirin.store import tokens
from tests.integration.test_api import problem, routes
from tests.support import samples

QUICK = samples.trees_spec(max_epochs=1)


def ids(stack, collection="jobs", **query):
    answer = stack.http.get(f"/v1/{collection}", query_string=query)
    assert answer.status_code == 200, answer.json
    return [item["id"] for item in answer.json["items"]]


def submitted(stack, dataset, **spec):
    return stack.start(dataset, **spec).rpartition("/")[2]


def test_a_name_tags_a_priority_and_a_renamed_dataset_change_nothing_in_the_model(api):
    dataset = api.dataset()
    plain = api.race_on(dataset, **QUICK)
    assert api.http.patch(f"/v1/datasets/{dataset['id']}", json={"name": "March"}).json["name"] == "March"
    named = api.race_on(dataset, name="Churn", tags=["z", "a", "z", 2026], priority=5, **QUICK)

    assert [named[key] for key in ("name", "tags", "priority")] == ["Churn", ["z", "a", "2026"], 5]
    assert [plain[key] for key in ("name", "tags", "priority")] == [None, [], 0]
    assert (named["winner"], api.files(named)) == (plain["winner"], api.files(plain))
    model = api.get(f"/v1/models/{named['model']}")
    assert (named["dataset_name"], model["name"], model["made"]["data"]["name"]) == ("March", "Churn", "file.csv")


def test_jobs_are_filtered_before_they_are_paged_and_a_search_takes_its_words_as_text(stack):
    dataset, other = stack.dataset(label="label"), stack.dataset(label="height")
    stack.http.patch(f"/v1/datasets/{other['id']}", json={"name": "Größen.csv"})
    first = submitted(stack, dataset, name="Éclair 100% a_b", tags=["prod", "eu"])
    second = submitted(stack, other, name="1000 axb \\ 'x'", tags=["prod"])
    third = submitted(stack, dataset, tags=["Prod"])
    stack.http.post(f"/v1/jobs/{second}/pause")
    stack.http.post(f"/v1/jobs/{third}/cancel")

    for query, expected in [
        ({"q": ""}, [third, second, first]),
        ({"tag": "prod"}, [second, first]),
        ({"tag": ["prod", "eu"]}, [first]),
        ({"tag": "pro_"}, []),
        ({"status": "paused"}, [second]),
        ({"status": ["queued", "cancelled"]}, [third, first]),
        ({"label": "label", "status": "queued", "limit": 1}, [first]),
        ({"q": "100%"}, [first]),
        ({"q": "A_B"}, [first]),
        ({"q": "\\"}, [second]),
        ({"q": "'x' HEIGHT größen"}, [second]),
        ({"q": "Éclair EU"}, [first]),
        ({"q": "éclair height"}, []),
        ({"q": "job"}, []),
        ({"q": third[:-1]}, [third]),
        ({"q": other["id"]}, [second]),
    ]:
        assert ids(stack, **query) == expected, query
    assert ids(stack, "datasets", q="größen") == ids(stack, "datasets", q="height") == [other["id"]]
    stack.http = stack.client_of("bob")
    assert ids(stack, tag="prod") == ids(stack, q="prod") == ids(stack, label="label") == []


def test_a_search_on_sqlite_ignores_case_beyond_ascii(api):
    job = submitted(api, api.dataset(), name="Éclair ЖУК")
    assert ids(api, q="éCLAIR жук") == [job]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("status=runing", 'Did you mean "running"?'),
        ("tags=a", 'Did you mean "tag"?'),
        ("q=a%00", "printable"),
        ("q=" + "a+" * 11, "10 words at most"),
    ],
)
def test_a_bad_filter_is_refused(api, query, message):
    assert message in problem(api.http.get(f"/v1/jobs?{query}"), 422)


def test_children_are_folded_under_their_parent_by_label_and_stage(stack):
    dataset = stack.dataset()
    older = submitted(stack, dataset, **QUICK)
    job = submitted(stack, dataset, name="Both", tags=["t"], priority=3, labels=["label", "width"], stages=[QUICK] * 2)

    assert ids(stack, parent="none", limit=2) == [job, older] and len(ids(stack)) == 8
    assert ids(stack, parent="none", label="width") == ids(stack, parent="none", q="WIDTH") == [job]
    assert ids(stack, tag="t") == [job]
    parts = stack.get(f"/v1/jobs/{job}")["parts"]
    assert ids(stack, parent=job) == [part["id"] for part in reversed(parts)]
    assert [[(one["stage"], one["label"], one["dataset_name"]) for one in part["parts"]] for part in parts] == [
        [(1, label, "file.csv"), (2, label, "file.csv")] for label in ("label", "width")
    ]
    assert [(part["label"], part["stage"]) for part in parts] == [("label", None), ("width", None)]

    def priorities():
        return {one["priority"] for one in stack.get("/v1/jobs")["items"] if one["id"] != older}

    assert priorities() == {3}
    stack.http.patch(f"/v1/jobs/{job}", json={"priority": -1})
    assert priorities() == {-1}
    assert "belongs beside" in stack.refusal(dataset, stages=[{"name": "x"}])


def test_jobs_datasets_and_models_are_renamed_and_null_takes_a_name_back(stack):
    job = stack.race(QUICK | {"name": "Old", "tags": ["a"]})
    at, before = f"/v1/jobs/{job['id']}", stack.bundle(job).all_files()
    for path, unnamed in [
        (at, None),
        (f"/v1/models/{job['model']}", None),
        (f"/v1/datasets/{job['dataset']}", "file.csv"),
    ]:
        record, collection = stack.get(path), path.split("/")[2]
        assert stack.http.patch(path, json={"name": "New"}).json == stack.get(path) == record | {"name": "New"}
        assert stack.http.patch(path, json={}).json["name"] == "New"
        assert ids(stack, collection, q="new file.csv label") == [record["id"]]
        assert "printable" in problem(stack.http.patch(path, json={"name": "\x1b[2J"}), 422)
        assert stack.http.patch(path, json={"name": None}).json["name"] == unnamed
    assert stack.http.patch(at, json={"tags": ["b", "a"]}).json["tags"] == ["b", "a"]
    assert stack.bundle(job).all_files() == before
    assert stack.http.delete(at).status_code == 204


def test_each_scope_opens_its_own_routes_and_those_of_the_scopes_below_it(api):
    job = api.race(QUICK)
    every = [(method, path) for method, path, _ in routes(api, job) if not path.startswith("/v1/code")]
    model = f"/v1/models/{job['model']}"
    predicting = {("POST", f"{model}/{action}") for action in ("predict", "evaluate", "compare")}
    predicting |= {("GET", model), ("GET", "/v1/aliases/net-0"), ("GET", "/v1/me")}

    def opened(*scopes):
        http, found = api.client_of("bob", scopes), set()  # who has nothing to change
        for method, path in every:
            with http.open(path, method=method) as response:
                found |= set() if response.status_code == 403 else {(method, path)}
        return found

    assert opened("predict") == predicting
    assert opened("read") == predicting | {route for route in every if route[0] == "GET"}
    assert opened("write") == opened("code") == opened() == opened("predict", "write") == set(every)

    http = api.client_of("ada", [tokens.PREDICT])
    assert http.post(f"{model}/predict", json={"rows": [{"height": 1, "width": 1, "colour": "red"}]}).status_code == 200
    assert "needs the scope `read`, and the token has `predict`" in problem(http.get(f"{model}/download"), 403)
    assert http.get("/v1/me").json == {"owner": "ada", "scopes": ["predict"], "webhook_secret": None}
    assert api.get("/v1/me")["scopes"] == ["predict", "read", "write"]


def test_a_nul_in_one_tables_cells_breaks_no_search(stack):
    """PostgreSQL stores such JSON, but will not look into it."""
    table = samples.frame().replace({"label": {"yes": "y\0es"}})
    dataset = stack.dataset((io.BytesIO(table.to_parquet()), "nul.parquet"), label="label")
    assert "y\0es" in dataset["classes"]
    job = stack.race_on(dataset, **QUICK)

    for collection, found in {"datasets": dataset["id"], "jobs": job["id"], "models": job["model"]}.items():
        assert ids(stack, collection, q="label") == [found]
