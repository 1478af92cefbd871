"""Texts, sounds and mixed tables, from the upload to a prediction. Tiny backbones in folders stand in for the hub."""

import base64
import shutil

import numpy as np
import pytest

import keirin
from keirin import limits
from keirin.runtime import broker
from keirin_worker.chunks.features import Features
from tests.support import backbones, contents, pictures

QUICK = {"max_epochs": 3}
SPARSE = {"definitions": [{"family": "sparse_linear"}], "race": QUICK}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    return {
        "KEIRIN_BACKBONES": backbones.write_backbone(folder / "image"),
        "KEIRIN_TEXT_BACKBONES": backbones.write_text_backbone(folder / "text", contents.WORDS),
        "KEIRIN_AUDIO_BACKBONES": backbones.write_audio_backbone(folder / "audio"),
    }


@pytest.fixture
def pretrained(hub, monkeypatch):
    for name, value in hub.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(autouse=True)
def no_hub(monkeypatch):
    monkeypatch.setenv("KEIRIN_BACKBONES", "none")


def uploaded(api, tmp_path, files, **form):
    return api.dataset_of_files(pictures.write_zip(tmp_path / "data.zip", files), folds=1, **form)


def families_of(api, job):
    return {name: (one["family"], one["status"]) for name, one in api.definitions(job).items()}


def test_a_text_needs_no_download_and_one_line_says_what_would_help(api, monkeypatch, pretrained):
    monkeypatch.setattr("keirin.backbones.is_installed", lambda: False)
    job = api.race_on(api.dataset(contents.messages()), race=QUICK)
    assert families_of(api, job) == {"sparse-linear": ("sparse_linear", "completed")}
    assert ["`pretrained` extra" in warning for warning in api.warnings(job)] == [True]
    assert list(api.model(job).predict([{"text": "MORTGAGES?"}, {"text": "my visa"}])) == ["loan", "card"]


def test_case_counts_where_it_is_more_than_a_sentences(api):
    table = contents.messages(200).assign(topic=["loud", "quiet"] * 100)
    table.loc[::2, "text"] = table.text.str.upper()
    assert api.race_on(api.dataset(table), **SPARSE)["winner"]["test"]["accuracy"] == 1


def test_a_text_can_predict_a_number(api):
    table = contents.messages(200)
    job = api.race_on(
        api.dataset(table.assign(topic=table.topic.map({"card": 1.5, "loan": 80.5, "pin": 9.5})), task="regression"),
        **SPARSE,
    )
    assert job["winner"]["test"]["r2"] > 0.9


@pytest.mark.parametrize(
    "definition",
    [
        {"family": "sparse_linear", "params": {"pretrained": True}},
        {"family": "featurized", "params": {"pretrained": True, "params": {"min_rows_per_leaf": 3}}},
        {"family": "tuned_encoder", "training": {"lr": 0.1, "steps_per_epoch": 25}},
    ],
    ids=lambda one: one["family"],
)
def test_a_model_holds_its_encoder_and_predicts_with_none_in_reach(
    api, tmp_path, monkeypatch, pretrained, hub, definition
):
    monkeypatch.setenv(
        "KEIRIN_TEXT_BACKBONES", str(copy := shutil.copytree(hub["KEIRIN_TEXT_BACKBONES"], tmp_path / "b"))
    )
    test = contents.messages(40, seed=1)
    job = api.race_on(api.dataset(contents.messages(), test=test), definitions=[definition], race={"max_epochs": 4})
    shutil.rmtree(copy)
    monkeypatch.setenv("KEIRIN_TEXT_BACKBONES", "none")
    assert job["winner"]["test"]["accuracy"] > 0.6
    assert api.model(job).evaluate(test) == pytest.approx(job["winner"]["test"], abs=1e-4)


def test_without_the_hub_the_others_race_on(api, tmp_path, monkeypatch, pretrained):
    monkeypatch.setenv("KEIRIN_TEXT_BACKBONES", str(tmp_path / "absent"))
    job = api.race_on(api.dataset(contents.messages()), race=QUICK)
    assert [status for _, status in families_of(api, job).values()] == ["completed", "failed"]
    assert [warning.endswith("The race goes on without it.") for warning in api.warnings(job)] == [True]


def test_a_text_that_is_not_english_gets_the_last_backbone_and_a_budget_lets_tuning_in(api, monkeypatch, pretrained):
    def planned(table, **spec):
        path = api.start(api.dataset(table), **spec)
        api.run(until=lambda: api.messages[0][0] in broker.CHUNKS)
        listed = api.definitions(path)
        api.http.delete(path)
        return listed["sparse-pretrained"]["params"]["inputs"][0]["backbone"], "tuned-encoder" in listed

    monkeypatch.setenv("KEIRIN_TEXT_BACKBONES", "one/english,one/multilingual")
    english = contents.messages()
    assert planned(english) == ("one/english", False)
    assert planned(english.assign(text=english.text + " ist nicht das, für mich und dich"), time=600) == (
        "one/multilingual",
        True,
    )


def test_a_folder_of_texts_is_read_as_text_in_any_encoding_unless_bytes_are_asked_for(api, tmp_path):
    job = api.race_on(uploaded(api, tmp_path, contents.text_files()), race=QUICK)
    assert job["winner"]["name"] == "sparse-linear"
    plain, wide = (
        api.model(job).predict_proba(pictures.write_folder(tmp_path / name, contents.text_files(9, 1, name)))
        for name in ("utf-8", "utf-16")
    )
    assert np.array_equal(plain, wide) and np.max(plain, axis=1).min() > 0.5
    raw = uploaded(api, tmp_path, contents.text_files(), read_as="files")
    assert api.race_on(raw, race={"max_epochs": 1}, families=["byte_convnet"])["status"] == "succeeded"


def test_a_long_text_is_cut_with_a_warning(api):
    table = contents.messages()
    table.loc[2, "text"] += " more" * limits.CONTENT_BYTES
    assert any(f"longer than {limits.CONTENT_BYTES:,} bytes" in one for one in api.dataset(table)["warnings"])


@pytest.mark.parametrize(
    "definition",
    [
        {"family": "sparse_linear"},
        {"family": "sparse_linear", "params": {"pretrained": True}},
        {
            "family": "mel_convnet",
            "params": {"width": 16, "blocks": 1},
            "training": {"steps_per_epoch": 25, "lr": 0.01},
        },
    ],
    ids=["summaries", "pretrained", "net"],
)
def test_a_sound_is_the_same_in_any_format_rate_and_number_of_channels(api, tmp_path, pretrained, definition):
    dataset = uploaded(api, tmp_path, contents.sounds())
    assert dataset["kind"] == "audio"
    model = api.model(api.race_on(dataset, definitions=[definition], race=QUICK))
    for form, rate, channels in [("WAV", 8000, 1), ("FLAC", 44_100, 2), ("MP3", 22_050, 1), ("OGG", 48_000, 3)]:
        saved = contents.sounds(3, start=100, form=form, rate=rate, channels=channels)
        assert model.evaluate(pictures.write_folder(tmp_path / form, saved))["accuracy"] > 0.75, form


def test_damaged_sounds_are_skipped_and_named_and_long_ones_are_cut(api, tmp_path):
    odd = {"level/cut.wav": contents.sound()[:30], "level/page.mp3": b"<html>", "level/empty.flac": b""}
    odd["level/long.wav"] = contents.sound(seconds=limits.SOUND_SECONDS + 1)
    dataset = uploaded(api, tmp_path, contents.sounds() | odd)
    said = str(dataset)
    assert dataset["classes"] == {"falling": 14, "level": 15, "rising": 14}
    assert all(name in said for name in odd) and f"{limits.SOUND_SECONDS} seconds" in said


def test_sounds_race_by_default_and_can_still_be_read_as_bytes(api, tmp_path, pretrained):
    job = api.race_on(uploaded(api, tmp_path, contents.sounds()), race={"max_epochs": 1})
    assert families_of(api, job).keys() == {"sparse-linear", "sparse-pretrained", "mel-convnet"}
    assert uploaded(api, tmp_path, contents.sounds(), read_as="files")["kind"] == "files"


@pytest.mark.parametrize("medium", ["image", "audio"])
def test_a_mixed_model_beats_each_that_lacks_a_column(api, tmp_path, medium):
    def accuracy(**form):
        dataset = uploaded(api, tmp_path, files, test=(test.open("rb"), test.name), **form)
        trees = {"params": {"min_rows_per_leaf": 5, "rounds_per_epoch": 30}, "components": 4}
        job = api.race_on(dataset, definitions=[{"family": "featurized", "params": trees}], race=QUICK)
        return job["winner"]["test"]["accuracy"]

    files, unseen = (contents.with_table(*contents.mixed(n, n, medium=medium)) for n in (260, 100))
    test = pictures.write_zip(tmp_path / "test.zip", unseen)
    assert accuracy() > 0.1 + max(accuracy(drop=name, label="label") for name in ("amount", "note", medium))


FEATURIZED = {
    "definitions": [
        {"name": "linear", "family": "sparse_linear", "params": {"pretrained": True}},
        {"name": "trees", "family": "featurized", "params": {"pretrained": True, "params": {"min_rows_per_leaf": 3}}},
        {
            "name": "net",
            "family": "featurized",
            "params": {"pretrained": True, "family": "mlp", "params": {"widths": [8]}},
        },
    ],
    "ensemble": True,
}


def test_features_are_computed_once_and_no_order_copy_or_chunk_size_changes_the_winner(
    api, tmp_path, pretrained, monkeypatch
):
    computed, compute = [], Features.piece
    monkeypatch.setattr(Features, "piece", lambda self, n: computed.append(n) or compute(self, n))
    files = pictures.write_zip(tmp_path / "data.zip", contents.with_table(*contents.mixed(180, medium="audio")))
    dataset = api.dataset_of_files(files, folds=2)
    calm = api.start(dataset, **FEATURIZED, race={"policy": "none", "max_epochs": 2, "epochs_per_chunk": 2})
    api.run()
    assert sorted(computed) == [1, 1, 2]  # one piece of texts, and two of sounds

    rough = api.start(dataset, **FEATURIZED, race={"policy": "none", "max_epochs": 2, "epochs_per_chunk": 1})
    while api.messages:
        api.slot = api.new_slot("another")
        for message in [api.messages.pop()] * 2:
            api.deliver(*message)
    assert {one["status"] for one in api.definitions(calm).values()} == {"completed"}
    assert api.outcome(rough) == api.outcome(calm)


@pytest.fixture
def mixed_job(api, tmp_path):
    return api.race_on(uploaded(api, tmp_path, contents.with_table(*contents.mixed(120))), **SPARSE)


def test_a_rows_file_may_be_in_an_archive_beside_the_table_or_in_its_cell(api, mixed_job, tmp_path, monkeypatch):
    (table, files), model = contents.mixed(5, seed=1), api.model(mixed_job)
    folder = pictures.write_folder(tmp_path / "new", contents.with_table(table, files))
    archive = pictures.write_tar(tmp_path / "new.tgz", contents.with_table(table, files), "gz")
    inline = table.assign(image=[f"data:image/png;base64,{base64.b64encode(one).decode()}" for one in files.values()])
    monkeypatch.chdir(folder)
    expected = model.predict_proba(table)
    for data in (folder, folder / "table.csv", archive, inline):
        assert np.array_equal(model.predict_proba(data), expected)
    route = f"/v1/models/{mixed_job['model']}/predict"
    for response in (api.post_files(archive, to=route), api.http.post(route, json={"rows": inline.to_dict("records")})):
        answers = [list(one["probabilities"].values()) for one in response.json["predictions"]]
        np.testing.assert_allclose(answers, expected, atol=1e-6)
    assert {one["column"] for one in model.explain(table)[0]["reasons"]} == {"amount", "note", "image"}


def test_a_server_never_looks_for_a_file_that_was_not_sent(api, mixed_job, tmp_path, monkeypatch):
    table, files = contents.mixed(2, seed=1)
    monkeypatch.chdir(folder := pictures.write_folder(tmp_path / "new", contents.with_table(table, files)))
    route = f"/v1/models/{mixed_job['model']}/predict"
    for response in (
        api.post_files(folder / "table.csv", to=route),
        api.http.post(route, json={"rows": table.to_dict("records")}),
    ):
        assert response.status_code == 422 and "is no file that came with the table" in response.json["detail"]


@pytest.mark.parametrize(
    ("cell", "said"),
    [
        ("../outside.png", "leads outside"),
        ("media/../../outside.png", "leads outside"),
        ("..\\outside.png", "leads outside"),
        ("/outside.png", "leads outside"),
        ("C:\\outside.png", "leads outside"),
        ("https://pictures.invalid/1.png", "is a URL"),
    ],
)
def test_a_path_that_leads_outside_is_refused_with_its_row(api, tmp_path, cell, said):
    table, files = contents.mixed(40)
    table.loc[6, "image"] = cell
    error = uploaded(api, tmp_path, contents.with_table(table, files))["error"]
    assert said in error and "row 8" in error and '"image"' in error


def test_a_link_out_of_the_tables_folder_is_refused(api, mixed_job, tmp_path):
    table, files = contents.mixed(2, seed=1)
    folder = pictures.write_folder(tmp_path / "new", contents.with_table(table, files))
    (link := folder / "media/1.png").rename(tmp_path / "outside.png")
    link.symlink_to(tmp_path / "outside.png")
    with pytest.raises(keirin.InputError, match=r"row 3.*leads outside"):
        api.model(mixed_job).predict(folder / "table.csv")


def test_a_rows_damaged_or_absent_file_is_named_and_counts_as_missing(api, tmp_path):
    table, files = contents.mixed(120)
    del files["media/3.png"]
    table.loc[9, "image"] = None
    dataset = uploaded(api, tmp_path, contents.with_table(table, files | {"media/5.png": files["media/5.png"][:50]}))
    assert [one["missing"] for one in dataset["columns"] if one["kind"] == "image"] == [3]
    assert any("media/3.png" in one and "media/5.png" in one for one in dataset["warnings"])
    assert api.race_on(dataset, **SPARSE)["status"] == "succeeded"


def test_the_default_race_of_a_mixed_table_has_trees_and_nets_on_features(api, tmp_path, pretrained):
    path = api.start(uploaded(api, tmp_path, contents.with_table(*contents.mixed(120, medium="audio"))))
    api.run(until=lambda: api.messages[0][0] in broker.CHUNKS)
    assert {"sparse-pretrained", "trees-pretrained", "mlp-pretrained", "trees-summaries"} < api.definitions(path).keys()


def in_folders(folder_of):
    table, files = contents.mixed(60)
    moved = {f"{folder_of(row)}/{row.Index}.png": files[row.image] for row in table.itertuples()}
    return contents.with_table(table.assign(image=list(moved)), moved)


def test_folders_called_train_and_test_are_no_classes_beside_a_table(api, tmp_path):
    dataset = uploaded(api, tmp_path, in_folders(lambda row: "train" if row.Index < 45 else "test"))
    assert (dataset["kind"], dataset["label"]) == ("table", "label")


def test_a_table_that_is_passed_over_is_named_unless_it_agrees_with_the_folders(api, tmp_path):
    def is_named(dataset):
        return 'To learn from "table.csv" and its files, pass --label' in (dataset["error"] or str(dataset["warnings"]))

    assert is_named(uploaded(api, tmp_path, in_folders(lambda row: row.Index % 2)))
    assert not is_named(uploaded(api, tmp_path, in_folders(lambda row: row.label)))
    table, files = contents.mixed(60)
    ids = contents.with_table(table.assign(image=table.index), files)
    assert is_named(uploaded(api, tmp_path, ids))
    assert uploaded(api, tmp_path, ids, kind="image=image")["columns"][2]["missing"] == 0


def test_a_note_beside_the_table_is_no_second_table(api, tmp_path):
    files = contents.with_table(*contents.mixed(40))
    assert uploaded(api, tmp_path, files | {"requirements.txt": b"numpy"})["kind"] == "table"
    assert "holds several tables" in uploaded(api, tmp_path, files | {"sample.csv": b"a,b\n1,2"})["error"]


def test_rows_none_of_whose_files_is_there_are_refused(api, mixed_job, tmp_path):
    (table := tmp_path / "alone.csv").write_text(contents.mixed(3)[0].to_csv(index=False))
    with pytest.raises(keirin.InputError, match=r'row 2, column "image".* is not there, nor is any other'):
        api.model(mixed_job).predict(table)


def test_empty_texts_are_no_copies_of_each_other(api):
    table = contents.messages().replace({"topic": {"pin": "card"}})
    table.loc[::5, "text"] = ""
    assert not any("copies" in one for one in api.dataset(table)["warnings"])
