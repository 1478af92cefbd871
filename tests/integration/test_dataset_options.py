import numpy as np
import pytest

from keirin.data.options import DatasetOptions
from keirin.store.tables import DatasetRow
from tests.support.samples import frame, small_spec

TABLE = frame(n_rows=100).assign(shop=np.arange(100) // 5, day=np.arange(100) * 2.5, w=[1, 2] * 50)


def derived(api, parent, **form):
    response = api.http.post("/v1/datasets", data={"from": parent["id"], **form}, headers={"Prefer": "respond-async"})
    api.run()
    return api.get(response.headers["Location"])


def test_options_are_obeyed_inherited_and_taken_back(api):
    first = api.dataset(TABLE, label="label", kind=["day=identifier"], weight="w", group="shop", folds="4")
    assert [column["role"] for column in first["columns"][-3:]] == ["group", "ignored", "weight"]
    assert (first["parts"]["folds"], first["parts"]["test"]) == (4, 20)

    second = derived(api, first, order_by="day")
    assert (second["weight"], second["group"], second["order_by"]) == ("w", None, "day")
    assert second["parts"] == {"train": 64, "validation": 16, "test": 20, "folds": 1}

    third = derived(api, second, weight="", order_by="", kind="")
    assert [column["role"] for column in third["columns"][-3:]] == ["feature"] * 3


def test_without_a_test_part_every_row_is_learnt_from(api):
    dataset = derived(api, api.dataset(TABLE, label="label", test=TABLE, folds=None), no_test="true", folds="5")
    assert (dataset["parts"]["validation"], dataset["parts"]["test"]) == (100, 0)
    with api.store.read() as tx:
        assert tx.get_one(DatasetRow, dataset["id"]).test_part is None


@pytest.mark.parametrize(
    ("form", "field"),
    [
        ({"kind": "day"}, "kind"),
        ({"kind": "day=time"}, "kind"),
        ({"encoding": "base64"}, "encoding"),
        ({"folds": "21"}, "folds"),
        ({"group": "shop", "order_by": "day"}, "order_by"),
        ({"no_test": "true", "test": TABLE}, "no_test"),
    ],
)
def test_bad_options_are_refused_before_the_file_is_read(api, form, field):
    response = api.post_table(TABLE, **form)
    assert response.status_code == 422 and response.json["detail"].startswith(f"{field}: ")
    assert api.get("/v1/datasets")["items"] == []


def test_a_named_encoding_reads_the_upload_and_the_files_that_a_model_is_asked_about(api):
    text = TABLE.assign(label=["да", "нет"] * 50).to_csv(index=False)
    dataset = api.dataset_of_files(("old.csv", text.encode("koi8-r")), label="label", encoding="KOI8_R", folds="1")
    assert (dataset["format"]["encoding"], set(dataset["classes"])) == ("koi8-r", {"да", "нет"})
    assert api.post_files(**{"from": dataset["id"]}, encoding="cp866").json["detail"].startswith("encoding: ")

    to = f"/v1/models/{api.race_on(dataset, **small_spec())['model']}/evaluate"
    assert api.post_files(("new.csv", text.encode("koi8-r")), to=to).json["unseen"] == 0
    assert api.post_files(("new.csv", text.encode("cp866")), to=to, encoding="cp866").json["unseen"] == 0
    refusal = api.post_files(("new.csv", text.encode()), to=to, encoding="klingon")
    assert (refusal.status_code, refusal.json["detail"][:19]) == (422, 'encoding: "klingon"')


def test_options_without_an_encoding_keep_the_record_by_which_an_interrupted_fit_is_found():
    assert "encoding" not in DatasetOptions.of(encoding=None).to_json()
    assert DatasetOptions.of(encoding="cp1250").to_json()["encoding"] == "cp1250"


def test_folds_below_says_which_tables_are_small(api):
    assert [api.dataset(folds=None, folds_below=n)["parts"]["folds"] for n in (480, 481)] == [1, 5]
