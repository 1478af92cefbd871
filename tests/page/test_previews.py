"""What the API has only for the page. No browser is needed."""

import io

import pytest

from tests.support import pictures, samples

pytestmark = pytest.mark.everyday


def preview_of(api, dataset):
    return api.get(f"/v1/datasets/{dataset}/preview")


def test_a_refused_table_shows_its_cells_and_is_mended_without_its_file(api):
    table = samples.frame().assign(note=[f"n{row}" for row in range(600)])
    refused = api.post_table(table).json["id"]
    api.run()
    preview = preview_of(api, refused)
    assert api.get(f"/v1/datasets/{refused}")["status"] == "failed" and preview["metrics"] == []
    assert preview["columns"][-1] == {"name": "note", "cells": ["n0", "n1", "n2", "n3", "n4"]}

    form = {"from": refused, "label": "label", "encoding": "cp850"}
    mended = api.http.post("/v1/datasets", data=form, headers={"Prefer": "respond-async"}).json["id"]
    api.run()
    preview = preview_of(api, mended)
    assert (preview["options"]["label"], preview["metrics"][0], preview["test"]) == ("label", "auc", None)
    assert api.get(f"/v1/datasets/{mended}")["format"]["encoding"] == "cp850"


def test_the_files_of_a_preview_are_of_every_class_in_turn(api, tmp_path):
    texts = {f"{name}/{n}.txt": f"a note about {name}, number {n}".encode() for name in "abc" for n in range(20)}
    for files, key in ((texts, "text"), (pictures.images(20), "picture")):
        dataset = api.dataset_of_files(pictures.write_zip(tmp_path / "files.zip", files))["id"]
        shown = preview_of(api, dataset)["files"]
        assert len({one["label"] for one in shown[:3]}) == 3
        assert all(f"{one['label']}/" in one["file"] for one in shown)
        assert all(one[key].startswith(("data:image/png", f"a note about {one['label']}")) for one in shown)


def test_predictions_repeat_the_cells_that_the_model_does_not_read_first(api):
    job, rows = api.race(samples.trees_spec(1)), b"height,width,colour,id\n1.50,2,red,007\n"
    answer = api.http.post(f"/v1/models/{job['model']}/predict", data={"file": (io.BytesIO(rows), "a.csv"), "cells": 2})
    assert list(answer.json["predictions"][0]["cells"].items()) == [("id", "007"), ("height", "1.50")]
