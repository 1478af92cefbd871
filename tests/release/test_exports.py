"""Models that a release packed, exported by today's code."""

import pandas as pd
import pytest

from keirin.model.bundle import Bundle
from tests.release import using
from tests.support import pictures
from tests.support.exporting import assert_agrees


def models(*, were_exported):
    return [
        pytest.param(release / "models" / f"{name}.zip", record, id=f"{release.name}-{name}")
        for release in using.releases()
        for name, record in using.recorded(release, "models").items()
        if bool(record["exported"]) == were_exported
    ]


@pytest.mark.parametrize(("path", "record"), models(were_exported=True))
def test_a_released_model_exports_a_graph_with_the_same_inputs_and_answers(path, record, tmp_path):
    assert using.differences(record["exported"], using.exported(path, tmp_path), tolerance=1e-4) == []


@pytest.mark.filterwarnings("ignore::keirin.errors.InputWarning")
@pytest.mark.parametrize(("path", "record"), models(were_exported=False))
def test_a_model_that_its_release_refused_exports_a_graph_with_its_answers(path, record, tmp_path):
    if (bundle := Bundle.read(path)).manifest.kind == "table":
        data = pd.read_csv(path.parents[1] / "data" / record["data"])
        data["discount"] = data["discount"].str.rstrip("%").astype(float)
    else:
        pytest.importorskip("transformers")
        data = sorted(pictures.write_folder(tmp_path / "new", pictures.images(2)).rglob("*.png"))
    assert_agrees(bundle, tmp_path, data)
