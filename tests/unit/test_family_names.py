"""The check of `make lint` that the core knows no family by name."""

import runpy
import shutil

import pytest

from tests.support.samples import ROOT

CHECK = runpy.run_path(ROOT / ".ci/check_family_names.py")


@pytest.mark.parametrize(
    ("path", "code", "family"),
    [
        ("services/worker/keirin_worker/chunks/run.py", 'if family == "trees":', "trees"),
        ("services/api/keirin_api/page/job.js", "if (family === 'xgboost') {", "xgboost"),
        ("shared/keirin/families/net.py", "from keirin.families.mlp.net import MlpNet", "mlp"),
        ("shared/keirin/families/tabm/net.py", "from keirin.families import mlp", "mlp"),
        ("cli/keirin_cli/fit.py", 'DEFAULT = "layers"', "layers"),
        ("shared/keirin/families/trees/learner.py", "from keirin.families.trees import forest", None),
        ("shared/keirin/portfolios/tables.py", 'entry("wide", "mlp")', None),
        ("shared/keirin/nets/debugging.py", 'return {"layers": layers}', None),
    ],
)
def test_a_family_may_be_named_only_in_its_folder_and_the_portfolios(tmp_path, path, code, family):
    for name in (*CHECK["PROJECTS"], path):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    for name in CHECK["PROJECTS"]:
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / path).write_text(f"\n{code}\n")
    found = [message.partition(". ")[0] for message in CHECK["mentions"](tmp_path)]
    assert found == ([f"{path}:2 names the family {family}"] if family else [])
