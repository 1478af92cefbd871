"""Images, from an upload to a prediction, through the API and the real tasks."""

import gc
import io
import weakref

import numpy as np
import pytest
from sqlalchemy import delete

import keirin
from keirin import limits
from keirin.runtime import broker
from keirin.store.tables import PredictionRow
from tests.support import pictures
from tests.support.pictures import picture, saved, small_net


@pytest.fixture
def dataset(api, tmp_path):
    return api.dataset_of_files(pictures.image_zip(tmp_path), folds=1)


def of_class(name, start=0, n=12):
    return [(f"{seed}.png", saved(picture(name, seed))) for seed in range(start, start + n)]


def predictions(api, job, *files):
    response = api.post_files(*files, to=f"/v1/models/{job['model']}/predict")
    assert response.status_code == 200, response.json
    return response.json["predictions"]


def test_a_zip_with_every_oddity_trains_and_any_saving_of_an_image_gets_its_class(api, tmp_path):
    dataset = api.dataset_of_files(pictures.odd_zip(tmp_path), folds=1)
    assert (dataset["kind"], list(dataset["classes"])) == ("images", list(pictures.ODD_CLASSES))
    assert {entry["file"] for entry in dataset["skipped"]} == {*pictures.ODD_DAMAGED, *pictures.ODD_LITTER}
    assert dataset["duplicates"] == [pictures.ODD_TWINS]
    job = api.race_on(dataset, definitions=[small_net(epochs=5)])
    assert job["winner"]["test"]["accuracy"] > 0.9
    for name in pictures.ODD_CLASSES:
        image = picture(name, 9999, (90, 60))
        forms = {"a.jpg": saved(image, "JPEG"), "b.png": saved(image), "c.jpg": pictures.saved_on_its_side(image)}
        answers = predictions(api, job, *forms.items())
        assert [(answer["file"], answer["prediction"]) for answer in answers] == [(file, name) for file in forms]
        assert [a["probabilities"][name] for a in answers] == pytest.approx(
            [answers[1]["probabilities"][name]] * 3, abs=0.03
        )
    bundle = api.http.get(f"/v1/models/{job['model']}/download").data
    assert b"cut.jpg" not in bundle and b"again.bmp" not in bundle


def test_the_test_score_is_that_of_the_model_on_the_files_as_sent(api, tmp_path):
    tested = pictures.image_zip(tmp_path, "test.zip", n_each=5, start=100, size=(90, 70), form="JPEG")
    train = pictures.image_zip(tmp_path, size=(80, 80))
    dataset = api.dataset_of_files(train, test=(io.BytesIO(tested.read_bytes()), "test.zip"), folds=2)
    job = api.race_on(dataset, definitions=[small_net(epochs=1)])
    scored = api.post_files(tested, to=f"/v1/models/{job['model']}/evaluate").json
    assert (scored["rows"], scored["metrics"]) == (15, pytest.approx(job["winner"]["test"]))


@pytest.mark.parametrize("training", [{}, {"shards": 2}], ids=["whole", "sharded"])
def test_chunk_size_and_a_new_slot_change_no_bit(api, dataset, training):
    outcomes = []
    for epochs_per_chunk in (1, 3):
        listed = [small_net("a", steps_per_epoch=4, **training), small_net("b", "resnet", steps_per_epoch=4)]
        path = api.start(dataset, definitions=listed, race={"policy": "none", "epochs_per_chunk": epochs_per_chunk})
        while api.messages:
            api.slot = api.new_slot("another")
            api.deliver(*api.messages.pop(0))
        outcomes.append(api.outcome(path))
    assert outcomes[0] == outcomes[1]


def test_the_same_pictures_give_the_same_model_however_they_are_packed(api, tmp_path):
    plain = pictures.images(10)
    other = {f"./Wrapper/{name.replace('.png', '.BMP')}": None for name in reversed(plain)}
    other = dict(zip(other, reversed(pictures.images(10, form="BMP").values()), strict=True))
    weights = []
    for path in (pictures.write_zip(tmp_path / "a.zip", plain), pictures.write_tar(tmp_path / "b", other, "gz")):
        job = api.race_on(api.dataset_of_files(path, folds=1), definitions=[small_net(epochs=1)])
        weights.append(api.get(f"/v1/models/{job['model']}") | dict.fromkeys(["id", "job", "created_at", "made"]))
    assert weights[0] == weights[1]


def test_files_are_added_class_by_class_and_deleting_every_dataset_frees_them(stack):
    first = stack.dataset_of_files(*of_class("across"), **{"class": "across", "folds": 1})
    assert (first["status"], first["classes"], first["parts"]) == ("ready", {"across": 12}, None)
    assert "cannot be trained on yet" in stack.refusal(first)

    second = stack.dataset_of_files(*of_class("down"), **{"class": "down", "from": first["id"]})
    assert stack.http.delete(f"/v1/datasets/{first['id']}").status_code == 204
    third = stack.dataset_of_files(*of_class("down", 50, 3), part="test", **{"class": "down", "from": second["id"]})
    assert (second["classes"], third["classes"]) == ({"across": 12, "down": 12}, {"across": 12, "down": 15})
    assert third["parts"]["test"] == second["parts"]["test"] + 3

    job = stack.race_on(third, definitions=[small_net()])
    assert [a["prediction"] for a in predictions(stack, job, *of_class("down", 99, 2))] == ["down", "down"]
    for path in (f"datasets/{second['id']}", f"datasets/{third['id']}", f"models/{job['model']}", f"jobs/{job['id']}"):
        assert stack.http.delete(f"/v1/{path}").status_code == 204
    assert stack.blobs() == set()


def test_a_job_starts_from_an_earlier_model_with_a_new_class_that_sorts_first(api, tmp_path):
    before = api.dataset_of_files(pictures.image_zip(tmp_path, classes=("down", "spot")), folds=1)
    earlier = api.race_on(before, definitions=[small_net(epochs=4)])
    large = [(f"{seed}.png", saved(picture("across", seed, (40, 40)))) for seed in range(60)]
    grown = api.dataset_of_files(*large, **{"class": "across", "from": before["id"]})
    assert grown["format"]["width"] == before["format"]["width"] == 16

    def barely_trained(**spec):
        listed = [{"family": "convnet", "training": {"lr": 1e-9, "epochs": 1, "steps_per_epoch": 1}}]
        job = api.race_on(grown, definitions=listed, **spec)
        chances = [
            a["probabilities"] for name in ("down", "spot") for a in predictions(api, job, *of_class(name, 500, 4))
        ]
        return [chance["down"] > chance["spot"] for chance in chances]

    assert barely_trained(start_from=earlier["model"]) == [True] * 4 + [False] * 4 != barely_trained()

    path = api.start(grown, start_from=earlier["model"], race={"max_epochs": 3})
    assert api.http.delete(f"/v1/models/{earlier['model']}").status_code == 204
    api.run()
    assert {name: d["params"]["widths"] for name, d in api.definitions(path).items()} == {
        "brisk": [8, 16],
        "gentle": [8, 16],
    }
    assert [a["prediction"] for a in predictions(api, api.get(path), *of_class("across", 500, 2))] == ["across"] * 2


def test_a_model_that_cannot_be_started_from_is_refused_with_the_remedy(api, dataset, tmp_path):
    model = api.race_on(dataset, definitions=[small_net(epochs=1, steps_per_epoch=1)])["model"]
    larger = api.dataset_of_files(**{"from": dataset["id"], "image_size": "24x20", "channels": 1})
    assert "image_size=16x16 and channels=3" in api.refusal(larger, start_from=model)
    assert "No definition has the family" in api.refusal(dataset, start_from=model, definitions=[{"family": "resnet"}])
    assert "takes images, and the dataset holds a table" in api.refusal(api.dataset(), start_from=model)
    assert "Only nets of images or of raw bytes" in api.refusal(dataset, start_from=api.race()["model"])
    assert "There is no model" in api.refusal(dataset, start_from="mdl_0")
    strangers = api.client_of("bob")
    own = strangers.post(
        "/v1/datasets",
        data={"file": (pictures.image_zip(tmp_path).open("rb"), "a")},
        headers={"Prefer": "respond-async"},
    )
    assert strangers.post("/v1/jobs", json={"dataset": own.json["id"], "start_from": model}).status_code == 422


def test_a_list_of_layers_trains_and_a_bad_one_is_refused_with_the_layer_named(api, dataset):
    layers = [
        {"type": "conv", "channels": 8},
        "batch_norm",
        "relu",
        "max_pool",
        {"type": "residual"},
        "global_max_pool",
    ]
    job = api.race_on(dataset, definitions=[small_net(family="layers", epochs=5) | {"params": {"layers": layers}}])
    assert job["winner"]["test"]["accuracy"] > 0.9
    bad = {"family": "layers", "params": {"layers": ["max_pool"] * 5}}
    assert api.refusal(dataset, definitions=[small_net(), bad]).startswith(
        "definitions[1].params.layers[4]: This max_pool"
    )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"definitions": [{}]}, 'definitions[0].family: "mlp" takes a table, and the dataset holds images'),
        ({"families": ["perceiver"]}, "--read-as files reads their bytes"),
        ({"definitions": [{"family": "convnet", "params": {"widths": [4096] * 4}}]}, "the limit is 250,000,000"),
        ({"definitions": [{"family": "pretrained", "params": {"backbone": "a/b"}}]}, "KEIRIN_BACKBONES"),
        ({"definitions": [{"family": "pretrained", "training": {"flip": True}}]}, "sees each image only once"),
        ({"definitions": [small_net(crop=4)]}, "training.crop: 4.0 is out of range: give a share of the side"),
    ],
)
def test_a_spec_that_does_not_suit_images_is_refused(api, dataset, spec, message):
    assert message in api.refusal(dataset, **spec)


def test_bad_uploads_are_refused_by_name(api, dataset, tmp_path):
    archive = pictures.image_zip(tmp_path)
    assert "Several files need a `class`" in api.post_files(archive, archive).json["detail"]
    assert (
        "is a table" in api.post_files(*of_class("down"), **{"class": "a", "from": api.dataset()["id"]}).json["detail"]
    )
    assert "Leave out --label" in api.dataset_of_files(archive, label="income")["error"]
    assert "Leave out --image-size" in api.dataset(image_size=32)["error"]
    assert "is not a size" in api.post_files(archive, image_size="big").json["detail"]
    too_many = api.post_files(*[("a", b"a")] * (limits.FILES_PER_REQUEST + 1), **{"class": "a"})
    assert (too_many.status_code, too_many.json["detail"]) == (413, "One request takes 500 files. Send more as a zip.")

    path = f"/v1/models/{api.race_on(dataset, definitions=[small_net(epochs=1, steps_per_epoch=1)])['model']}/predict"
    assert "This model takes images" in api.http.post(path, json={"rows": [{}]}).json["detail"]
    damaged = api.post_files(*of_class("down", n=1), ("cut.png", saved(picture())[:60]), to=path)
    assert damaged.status_code == 422 and "cut.png" in damaged.json["detail"]
    inside = pictures.write_zip(tmp_path / "some.zip", {"b.png": saved(picture()), "a.png": b"nothing"})
    answer = api.post_files(inside, to=path).json
    assert [a["file"] for a in answer["predictions"]] == ["b.png"] and "a.png" in answer["warnings"][0]


def test_a_downloaded_model_predicts_in_python_as_it_does_over_http(api, dataset, tmp_path):
    job = api.race_on(
        dataset, definitions=[small_net("a"), small_net("b", "resnet")], ensemble=True, race={"policy": "none"}
    )
    (tmp_path / "model.zip").write_bytes(api.http.get(f"/v1/models/{job['model']}/download").data)
    model, folder = keirin.load(tmp_path / "model.zip"), pictures.image_folder(tmp_path, n_each=2, start=70)
    files = sorted(folder.rglob("*.png"))
    served = predictions(api, job, *files)
    assert list(model.predict(folder)) == list(model.predict(files)) == [a["prediction"] for a in served]
    assert model.predict_proba(files[0]).tolist() == [
        pytest.approx(list(served[0]["probabilities"].values()), abs=1e-5)
    ]
    assert [a["file"] for a in model.predict_files(folder)] == [str(file.relative_to(folder)) for file in files]
    assert model.evaluate(folder)["accuracy"] == 1
    with pytest.raises(keirin.InputError, match="This model takes images"):
        model.predict([{"a": 1}])


def test_preparing_files_twice_gives_the_same_dataset_and_leaves_nothing_behind(api, dataset, tmp_path):
    location = api.post_files(pictures.image_zip(tmp_path), folds=1).headers["Location"]
    task = api.take(broker.PREPARE_DATASET)
    for _ in range(2):
        api.deliver(broker.PREPARE_DATASET, task)
    own = dict.fromkeys(["id", "created_at"])
    assert api.get(location) | own == dataset | own
    assert list(api.store.settings.folder("tmp").iterdir()) == []


def test_a_worker_stops_on_files_that_nobody_waits_for_any_more(api, dataset, monkeypatch):
    job, sizes = api.race_on(dataset, definitions=[small_net(epochs=1, steps_per_epoch=1)]), []

    def give_up(_, batch):
        sizes.append(len(batch.names))
        with api.store.write() as tx:
            tx.execute(delete(PredictionRow))
        return np.full((len(batch.names), 3), 1 / 3)

    monkeypatch.setattr("keirin_worker.tasks.predict._SECONDS_BETWEEN_LOOKS", 0)
    monkeypatch.setattr("keirin.model.predictor.Predictor.predict_files", give_up)
    api.post_files(*of_class("down", n=100), to=f"/v1/models/{job['model']}/predict")
    assert sizes == [32]


def test_added_images_keep_the_size_of_a_dataset_that_was_still_being_prepared(api, tmp_path):
    first = api.post_files(pictures.image_zip(tmp_path, n_each=5), folds=1).json
    large = [(f"{seed}.png", saved(picture("other", seed, (40, 40)))) for seed in range(60)]
    second = api.post_files(*large, **{"class": "other", "from": first["id"]}).json
    earlier, later = api.messages
    for message in (later, earlier, later):
        api.deliver(*message)
    assert api.get(f"/v1/datasets/{second['id']}")["format"]["width"] == 16


def test_the_spec_that_trained_a_model_starts_from_it_and_mirrors_only_if_it_flips(api, dataset):
    net = small_net(epochs=1, steps_per_epoch=1, min_lr=0.002)
    del net["training"]["lr"]
    net["params"]["mirror_average"] = True
    model = api.race_on(dataset, definitions=[net])["model"]
    again = api.race_on(
        dataset,
        start_from=model,
        definitions=[net, {"name": "upright", "family": "convnet", "training": {"flip": False, "epochs": 1}}],
    )
    assert [(d["params"]["widths"], d["params"]["mirror_average"]) for d in api.definitions(again).values()] == [
        ([8, 16], True),
        ([8, 16], False),
    ]


def test_a_slot_lets_go_of_a_dataset_that_it_has_not_used_for_a_while(api, dataset):
    api.race_on(dataset, definitions=[small_net(epochs=1, steps_per_epoch=1)])
    (kept,) = (weakref.ref(kept.data) for kept in api.slot.datasets._kept.values())
    for seconds, is_kept in ((300, True), (0, False)):
        api.slot.datasets.drop_unused(seconds)
        gc.collect()
        assert (kept() is not None) == is_kept
