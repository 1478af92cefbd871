"""Raw bytes, of files and of a table's text, through the API and the real tasks."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from tests.support import pictures


def net(family, **params):
    training = {"epochs": 3, "batch_size": 16, "steps_per_epoch": 15}
    return {
        "name": family,
        "family": family,
        "params": {"max_bytes": 64, "buckets": 512, **params},
        "training": training,
    }


@pytest.fixture
def messages():
    """Only letter case tells the classes apart, and a table's n-grams fold that away."""
    random = np.random.RandomState(0)
    texts = [
        " ".join(random.choice(["call", "now", "free", "café", "lunch", "win"], random.randint(5, 12)))
        for _ in range(300)
    ]
    return pd.DataFrame({"text": [t.upper() if i % 2 else t for i, t in enumerate(texts)], "loud": ["no", "yes"] * 150})


def test_files_without_extensions_are_told_apart_and_the_bytes_are_counted(api, tmp_path):
    files = pictures.kinds_of_files()
    dataset = api.dataset_of_files(pictures.write_zip(tmp_path / "kinds.zip", files), folds=1)
    whole_passes = net("byte_convnet", max_bytes=32) | {"training": {"epochs": 2, "batch_size": 8}}
    job = api.race_on(dataset, definitions=[net("perceiver"), whole_passes], race={"policy": "none"})
    assert dataset["kind"] == "files" and job["winner"]["test"]["accuracy"] >= 0.95

    assert min(map(len, files.values())) >= 32
    counted = api.definitions(job)["byte_convnet"]
    assert counted["bytes_seen"] == 2 * 32 * dataset["parts"]["train"]
    assert counted["bytes_per_second"] == pytest.approx(counted["bytes_seen"] / counted["seconds"], rel=0.1)
    report = csv.DictReader(io.StringIO(api.http.get(f"/v1/jobs/{job['id']}/report.csv").text))
    assert str(counted["bytes_seen"]) in [row["bytes_seen"] for row in report]

    later = pictures.kinds_of_files(1, start=500)
    answers = api.post_files(
        *((n.replace("/", "-"), c) for n, c in later.items()), to=f"/v1/models/{job['model']}/predict"
    )
    assert [a["prediction"] for a in answers.json["predictions"]] == [name.partition("/")[0] for name in later]


@pytest.mark.parametrize("family", ["perceiver", "byte_convnet"])
def test_a_text_column_is_read_as_written_and_padding_changes_no_prediction(api, messages, family):
    job = api.race({"definitions": [net(family)]}, messages, kind="text=text", folds=2)
    assert job["winner"]["test"]["accuracy"] == 1

    def chances(*texts):
        rows = {"rows": [{"text": text} for text in texts]}
        answers = api.http.post(f"/v1/models/{job['model']}/predict", json=rows).json["predictions"]
        return [np.log(answer["probabilities"]["yes"]) for answer in answers]

    texts = ["café now " * 30, "", "WIN", "café", None, "free\nlunch"]
    together = chances(*texts)
    assert together == pytest.approx([chances(text)[0] for text in texts], abs=1e-4)
    assert chances("cafe\u0301", "free\r\nlunch") == pytest.approx([together[3], together[5]], abs=1e-4)


def test_chunk_size_changes_no_bit_of_a_net_of_bytes(api, messages):
    dataset, outcomes = api.dataset(messages, kind="text=text"), []
    for size in (1, 3):
        path = api.start(dataset, definitions=[net("perceiver")], race={"epochs_per_chunk": size})
        api.run()
        outcomes.append(api.outcome(path))
    assert outcomes[0] == outcomes[1]


def test_they_join_a_tables_portfolio_only_when_asked_for(api, messages):
    def families(table, **spec):
        path = api.start(api.dataset(table, kind="text=text", label="loud"), race={"max_epochs": 1}, **spec)
        api.deliver(*api.messages.pop())
        listed = {d["family"] for d in api.definitions(path).values()}
        api.http.delete(path)
        return listed

    beside = messages.assign(n=np.arange(300) % 7)
    assert families(messages) == {"sparse_linear"}
    assert not {"perceiver", "byte_convnet"} & families(beside)
    assert families(beside, families=["perceiver"]) == {"perceiver"}


def test_a_table_without_that_text_column_is_refused(api, messages):
    assert "--kind COL=text makes a column one" in api.refusal(api.dataset(), definitions=[net("perceiver")])
    refusal = api.refusal(api.dataset(messages, kind="text=text"), definitions=[net("perceiver", column="txet")])
    assert refusal == 'definitions[0].params.column: There is no text column "txet". Did you mean "text"?'
