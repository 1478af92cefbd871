"""The manual's reference is current, its specs load and its links lead somewhere."""

import re
import subprocess
import sys

import pytest

from docs import generate
from keirin import limits, tensorfile
from keirin.data.cells import table
from keirin.model.manifest import FORMAT_VERSION
from keirin.spec.files import read_spec_file
from keirin.spec.schemas import load_spec
from keirin.store.migrate import HEAD
from keirin.store.models import INSIGHTS_VERSION
from keirin.tuning import archive
from keirin_cli.listing import LISTED
from keirin_cli.main import main
from tests.support.manual import FENCED, blocks
from tests.support.samples import ROOT

OUTSIDE_THE_SITE = ("README.md", "CONTRIBUTING.md", "benchmarks/README.md", "examples/README.md")
SPECS = [spec for page in ("races", "models") for spec in blocks(f"docs/guide/{page}.md", "yaml")]


def test_the_reference_is_what_the_code_gives():
    stored = {path.name: path.read_text() for path in (ROOT / "docs/reference").iterdir()}
    assert stored == generate.pages(), "Run `make docs`."


def test_the_site_builds_with_no_broken_link_and_can_be_searched(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path / "site"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--increasing" in (tmp_path / "site/search/search_index.json").read_text()


@pytest.mark.parametrize("page", OUTSIDE_THE_SITE)
def test_the_links_of_a_page_outside_the_site_lead_somewhere(page):
    links = re.findall(r"\]\(([^:)#]*)(?:#([^)]+))?\)", FENCED.sub("", (ROOT / page).read_text()))
    assert links
    for path, anchor in links:
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def test_every_page_can_be_reached_from_the_first():
    linked = set(re.findall(r"\]\((\S+\.md)\)", (ROOT / "docs/index.md").read_text()))
    assert linked | {"index.md"} == {str(path.relative_to(ROOT / "docs")) for path in (ROOT / "docs").rglob("*.md")}


@pytest.mark.parametrize("example", SPECS, ids=len)
def test_a_spec_example_loads(example, tmp_path):
    (tmp_path / "spec.yaml").write_text(example)
    spec = load_spec({**read_spec_file(tmp_path / "spec.yaml"), "dataset": "-"})
    assert spec.definitions or spec.search or spec.stages


def test_every_limit_is_stated():
    stated = re.findall(r"\| ([\d,]+)( GiB| MiB|)", (ROOT / "docs/limits.md").read_text())
    values = [int(n.replace(",", "")) << {" GiB": 30, " MiB": 20, "": 0}[unit] for n, unit in stated]
    actual = [value for name, value in vars(limits).items() if name.isupper()]
    assert [value for value in actual if values.count(value) < actual.count(value)] == []


def test_the_stored_formats_have_the_stated_versions():
    rows = re.findall(r"^\| ([a-z, ]+) \|[^|]+\| (\d+)", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    stated = {what: version for names, version in rows for what in names.split(", ")}
    actual = {"model": FORMAT_VERSION, "parsed table": table.VERSION, "database": HEAD, **tensorfile._VERSIONS}
    actual |= {"code": archive.VERSION, "insights": INSIGHTS_VERSION, "encoded dataset": actual["dataset"]}
    del actual["dataset"]
    assert stated == {what: str(version) for what, version in actual.items()}


def test_the_help_lists_each_command_with_its_own_summary():
    assert {name: command.get_short_help_str(200) for name, command in main.commands.items()} == {
        name: summary for name, (_, summary) in LISTED.items()
    }
