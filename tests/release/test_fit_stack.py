"""A `keirin fit` that was interrupted under a release, and is repeated under today's code."""

import json

import pytest

from tests.release import using


@pytest.mark.parametrize("release", using.releases(), ids=lambda path: path.name)
def test_the_same_command_goes_on_with_a_fit_that_the_release_began(release, tmp_path):
    then = using.recorded(release, "fit")
    env = using.environment(release, using.unpacked(release / "fit.tar.xz", tmp_path / "released"), plugins=False)
    (tmp_path / "spec.json").write_text(json.dumps(then["spec"]))
    flags = ["--spec", tmp_path / "spec.json", "--out", tmp_path / "model", "--workers", 1]
    job = json.loads(using.run(release, env, *then["arguments"], *flags).stdout)
    assert job["id"] == then["id"]
    assert using.differences(then["winner"], job["winner"], tolerance=2e-3) == []


@pytest.mark.parametrize(
    ("release", "fit"),
    [
        pytest.param(release, fit, id=f"{release.name}-{name}")
        for release in using.releases()
        for name, fit in using.recorded(release, "run_folders").items()
    ],
)
def test_the_same_command_looks_in_the_run_folder_that_the_release_left(release, fit, tmp_path):
    assert using.run_folder(release, fit, tmp_path / "fit") == fit["folder"]
