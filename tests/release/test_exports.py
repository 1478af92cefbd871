"""Models that a release packed and could export, exported by today's code."""

import pytest

from tests.release import using

pytest.importorskip("onnxruntime")

EXPORTED = [
    pytest.param(release / "models" / f"{name}.zip", record["exported"], id=f"{release.name}-{name}")
    for release in using.releases()
    for name, record in using.recorded(release, "models").items()
    if record["exported"]
]


@pytest.mark.parametrize(("path", "then"), EXPORTED)
def test_a_released_model_exports_a_graph_with_the_same_inputs_and_answers(path, then, tmp_path):
    assert using.differences(then, using.exported(path, tmp_path), tolerance=1e-4) == []
