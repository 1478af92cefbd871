"""Several labels, sounds, texts, and a table that names pictures."""

import io
import wave

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.page.steps import button, drop, fact, saved_predictions, shorten_races
from tests.support import pictures
from tests.support.browser import card, cells


def race_through(page, visit, path, *definitions):
    """The caller looks at the dataset's view, and then calls what this returns."""
    shorten_races(page, {"definitions": list(definitions), "race": {"max_epochs": 3}})
    visit()
    drop(page, path)

    def start():
        button(page, "Start the race").click()
        page.get_by_role("link", name="See the winner").click()
        card(page, "Metrics").wait_for()

    return start


def tone(pitch, seed):
    noise = np.random.RandomState(seed).normal(size=2400)
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes((8000 * np.sin(np.arange(2400) * pitch) + 300 * noise).astype("<i2").tobytes())
    return file.getvalue()


def test_several_labels_have_their_thresholds_and_are_saved_as_the_file_lists_them(page, visit, tmp_path):
    random, topics = np.random.RandomState(0), ["card", "loan", "fee"]
    chosen = [[topic for topic in topics if random.rand() < 0.4] for _ in range(300)]
    texts = [f"please tell me about my {' and '.join(some)} as of day {n} of the year" for n, some in enumerate(chosen)]
    pd.DataFrame({"text": texts, "topics": map("|".join, chosen)}).to_csv(path := tmp_path / "asks.csv", index=False)
    start = race_through(page, visit, path, {"family": "sparse_linear"})
    page.get_by_role("combobox", name="Task").select_option("multilabel")
    assert {row[0] for row in cells(card(page, "Labels"))} == set(topics)
    start()
    expect(card(page, "By class").get_by_role("columnheader", name="Threshold")).to_be_visible()

    page.get_by_role("link", name="Try it").click()
    page.get_by_label("text", exact=True).fill("please tell me about my card and fee as of day 5 of the year")
    button(page, "Predict").click()
    expect(card(page, "Prediction").locator(".answer strong")).to_have_text("card, fee")
    drop(page, path)
    assert saved_predictions(page)["prediction"].tolist() == ["|".join(sorted(some)) for some in chosen]


def test_sounds_go_from_a_zip_to_a_prediction(page, visit, tmp_path):
    files = {f"{name}/{n}.wav": tone(pitch, n) for name, pitch in (("low", 0.2), ("high", 2)) for n in range(20)}
    net = {"family": "mel_convnet", "params": {"width": 8, "blocks": 1}, "training": {"lr": 0.02, "batch_size": 4}}
    start = race_through(page, visit, pictures.write_zip(tmp_path / "tones.zip", files), net)
    expect(fact(page, "Read at")).to_have_text("8,000 Hz")
    start()
    page.get_by_role("link", name="Try it").click()
    (tmp_path / "new.wav").write_bytes(tone(2, 99))
    drop(page, tmp_path / "new.wav", on="Drop sounds here")
    expect(card(page, "Prediction").locator(".answer")).to_have_text("new.wavhigh")


def test_a_folder_of_texts_shows_some_and_predicts_a_typed_one(page, visit, tmp_path):
    files = {f"{name}/{n}.txt": f"Note {n} is about {name}.".encode() for name in ("rain", "sun") for n in range(20)}
    start = race_through(page, visit, pictures.write_zip(tmp_path / "notes.zip", files), {"family": "sparse_linear"})
    assert all(text.endswith(f"about {label}.") for label, _, text in cells(card(page, "Some of them")))
    start()
    page.get_by_role("link", name="Try it").click()
    page.get_by_label("Type a text").fill("This one is about sun.")
    button(page, "Predict").click()
    expect(card(page, "Prediction").locator(".answer strong")).to_have_text("sun")


def test_a_column_of_pictures_has_thumbnails_and_takes_a_file_in_the_form(page, visit, tmp_path):
    files = {f"photos/{n}.png": png for n, png in enumerate(pictures.images(30, ("across", "down")).values())}
    table = pd.DataFrame({"photo": list(files), "size": np.arange(60) % 7, "label": ["across"] * 30 + ["down"] * 30})
    table.insert(0, "source", [f"https://example.invalid/{n}.png" for n in range(60)])
    archive = pictures.write_zip(tmp_path / "stripes.zip", files | {"train.csv": table.to_csv(index=False).encode()})
    start = race_through(page, visit, archive, {"family": "featurized", "params": {"family": "linear"}})
    expect(page.get_by_role("alert")).to_contain_text("is a URL, and none is fetched")
    page.get_by_label("Column to untick").fill("source")
    page.keyboard.press("Enter")
    expect(card(page, "Columns").get_by_role("img", name="photos/0.png")).to_be_visible()
    start()
    page.get_by_role("link", name="Try it").click()
    for name in ("across", "down"):
        (file := tmp_path / f"{name}.png").write_bytes(pictures.saved(pictures.picture(name, 600)))
        drop(page, file, on="photo")
        button(page, "Predict").click()
        expect(card(page, "Prediction").locator(".answer strong")).to_have_text(name)
    expect(card(page, "Use it")).to_contain_text("data:image/png;base64,…")
