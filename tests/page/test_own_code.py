"""A race of a user's own code, in its report.html and on the live page."""

import pytest
from playwright.sync_api import expect

from tests.page.steps import MARKUP
from tests.support.browser import card, cells
from tests.support.commands import started

SCRIPT = f"""
def train(run):
    print({MARKUP!r}, run.name)
    assert run.params["lr"] > 0.002
    for epoch in run.epochs():
        run.report(score=epoch * run.params["lr"], **{{{MARKUP!r}: 1}})
"""
SPEC = f"""
search:
  algorithm: random
  count: 20
  space: {{lr: {{float: [0.001, 1], log: true}}, "{MARKUP}": [a, b, null]}}
race: {{max_epochs: 3}}
"""


@pytest.fixture(scope="module")
def raced(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    (folder / "train.py").write_text(SCRIPT)
    (folder / "spec.yaml").write_text(SPEC)
    options = ("--spec", folder / "spec.yaml", "--maximize", "score", "--out", folder / "out")
    with started("tune", f"{folder}/train.py:train", *options, env=server.env) as process:
        assert "definitions failed" in process.communicate()[1]
    job = server.client.jobs()[0]
    return {"live": server.link, "report": (folder / "out/report.html").as_uri()}, job, server.client.definitions(job)


@pytest.mark.parametrize("where", ["live", "report"])
def test_it_shows_the_winner_what_mattered_and_each_definitions_output(raced, page, where):
    links, job, definitions = raced
    page.goto(links[where])
    if where == "live":
        page.get_by_role("link", name="train.py:train").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download state").click()
        assert download.value.suggested_filename == "state.safetensors"
    expect(page.get_by_role("heading", name="train.py:train")).to_be_visible()
    expect(card(page, "Winner")).to_contain_text(job["winner"]["name"])
    expect(card(page, "Its parameters")).to_contain_text(str(job["winner"]["params"]["lr"]))

    page.get_by_role("link", name="Parameters", exact=True).click()
    first, second = cells(card(page, "What mattered"))
    assert (first[0], second[0]) == ("lr", MARKUP) and int(first[2].removesuffix("%")) > 70
    for name in ("lr", MARKUP):
        expect(card(page, name).locator("canvas")).to_be_visible()

    failed = next(one["name"] for one in definitions if one["status"] == "failed")
    page.evaluate("hash => (location.hash = hash)", f"#/jobs/{job['id']}/definitions/{failed}")
    expect(card(page, "Output")).to_contain_text(f"{MARKUP} {failed}")
    expect(card(page, "Output")).to_contain_text("line 4, in train")
    page.evaluate("hash => (location.hash = hash)", f"#/jobs/{job['id']}/definitions/{job['winner']['name']}")
    expect(card(page, MARKUP).locator("canvas")).to_be_visible()
    page.get_by_role("link", name="Race", exact=True).click()
    leader = cells(card(page, "Leaderboard"))[0][1]
    assert leader.startswith(job["winner"]["name"]) and f"lr {job['winner']['params']['lr']:.3g}" in leader
