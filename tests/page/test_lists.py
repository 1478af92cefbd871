"""Jobs with parts, the lists, and who is signed in."""

from playwright.sync_api import expect

from tests.page.steps import ENDLESS, MARKUP, button, drop, forgive, race
from tests.support import samples
from tests.support.browser import card
from tests.support.waiting import until


def confirm(page, opener, confirmation, **typed):
    button(page, opener).click()
    for name, text in typed.items():
        page.get_by_role("dialog").get_by_role("textbox", name=name).first.fill(text)
    button(page, confirmation).click()


def test_a_bad_link_signs_nobody_out_and_signing_out_locks_every_tab(server, page):
    page.goto(server.url)
    page.get_by_label("Token").fill(server.link)
    page.keyboard.press("Enter")
    expect(page.get_by_title("Signed in as")).to_have_text("default")
    page.goto(f"{server.url}/#token=keirin_revoked")
    expect(page.get_by_role("alert")).to_contain_text("That link does not sign you in.")
    expect(page.get_by_role("heading", name="Start a race")).to_be_visible()
    forgive(page, "401")

    other = page.context.new_page()
    other.goto(f"{server.url}/#/models")
    button(other, "Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_double_click_pauses_and_a_deleted_job_offers_nothing(server, page, visit, endless_job):
    visit("jobs", endless_job)
    page.get_by_text("Running").wait_for()
    toggle = button(page, "Pause").element_handle()
    toggle.click()
    button(page, "Resume").wait_for()
    toggle.dispatch_event("click", {"detail": 2})  # the second half of a slow one
    button(page, "Cancel").click()
    assert server.client.get(endless_job)["status"] == "paused"

    server.client.delete(endless_job)
    expect(page.get_by_text("This job has been deleted.")).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    assert "deleted" in page.title() and not card(page, "Leaderboard").count()
    forgive(page, "404")


def test_stages_have_one_true_status_and_the_dialog_says_what_ends(server, page, visit):
    job = server.client.submit(server.client.upload(samples.frame(), folds=1), stages=[ENDLESS, ENDLESS])
    first, second = job["children"]
    status = page.locator(".titled .badge")
    visit("jobs", job["id"])
    expect(status).to_have_text("Running")
    server.client.pause(first)
    expect(status).to_have_text("Paused")

    visit("jobs", second)
    expect(page.get_by_text("Waiting for the stage before it")).to_be_visible()
    button(page, "Pause the whole job").click()
    until(lambda: server.client.get(job)["status"] == "paused")
    button(page, "Cancel").click()
    expect(page.get_by_role("dialog")).to_contain_text("This ends the whole job")
    button(page, "Cancel the job").click()
    expect(status).to_have_text("Cancelled")
    assert server.client.get(job)["status"] == "cancelled"


def test_parts_fold_under_their_job_which_is_found_renamed_and_deleted(server, page, visit):
    job = race(server, samples.frame(), samples.trees_spec(1) | {"labels": ["label", "height"], "name": "two labels"})
    visit()
    page.get_by_label("Search").fill("TWO lab")
    jobs = card(page, "Jobs")
    expect(jobs.get_by_role("link")).to_have_count(1)
    expect(jobs).to_contain_text("2 winners")
    jobs.get_by_text("2 labels", exact=True).click()
    expect(jobs.get_by_role("link", name="height Won by")).to_contain_text("No better than a guess")

    confirm(page, "Rename two labels", "Save", Name=MARKUP, Tags="q3, draft")
    expect(jobs).to_contain_text("Nothing matches")
    page.get_by_label("Search").fill("")
    page.get_by_label("Tag", exact=True).fill("draft")
    expect(jobs.get_by_role("link", name=MARKUP)).to_contain_text("#q3")
    confirm(page, f"Delete {MARKUP}", "Delete the job")
    expect(jobs).to_contain_text("Nothing matches")
    assert job["id"] not in [one["id"] for one in server.client.jobs()]


def test_a_model_is_imported_aliased_rolled_back_and_deleted_and_so_is_a_dataset(server, page, visit, tmp_path):
    job = race(server, samples.csv_file(tmp_path, name="listed.csv"), samples.trees_spec(1))
    visit("models", job["model"])
    with page.expect_download() as download:
        button(page, "Download model").click()
    page.get_by_role("link", name="← Models").click()
    page.get_by_label("Search").fill("listed")
    drop(page, download.value.path(), on="Model to import")
    expect(card(page, "Stored").get_by_role("link")).to_have_count(2)
    old, new = (f"listed.csv {model[-5:]}" for model in (job["model"], server.client.models()[0]["id"]))
    for title in (old, new):
        confirm(page, f"Alias {title}", "Set the alias", Alias="production")
        expect(page.get_by_role("link", name=title)).to_contain_text("production")
    confirm(page, f"Delete {new}", "Delete the model")
    expect(page.get_by_role("dialog")).to_contain_text('has the alias "production"')
    button(page, "Keep it").click()
    confirm(page, "Roll back production", "Roll back the alias")
    expect(page.get_by_role("link", name=old)).to_contain_text("production")
    confirm(page, f"Rename {new}", "Save", Name="listed spare")
    confirm(page, "Delete listed spare", "Delete the model")
    expect(card(page, "Stored").get_by_role("link")).to_have_count(1)
    forgive(page, "409")

    page.get_by_role("link", name="Datasets").click()
    confirm(page, "Rename listed.csv", "Save", Name="shapes of May")
    confirm(page, "Delete shapes of May", "Delete the dataset")
    until(lambda: server.client.get(job)["dataset"] is None)
