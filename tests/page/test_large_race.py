"""The race's view on a staged API, for sizes and states that would take real workers long to reach."""

from playwright.sync_api import expect

from tests.page.steps import has_ink
from tests.support.browser import card, cells
from tests.support.staged_race import StagedRace
from tests.support.waiting import until


def test_a_thousand_definitions_are_ranked_sorted_and_walked_with_few_rows_in_the_document(page):
    with StagedRace(1001).served() as race:  # one more than a page of the API
        race.open_in(page)
        board = card(page, "Leaderboard")
        expect(board).to_contain_text("1,001 waiting")
        for name in race.ceilings:
            race.train(name)
        best, second, *rest = sorted(race.ceilings, key=race.score, reverse=True)
        for name in rest:
            race.prune(name, "too slow")
        expect(board).to_contain_text("2 training · 999 pruned")
        expect(board.get_by_role("link").nth(2)).to_have_text(rest[0])  # the order follows a moment later
        rows = cells(board)
        assert len(rows) < 20
        assert rows[2][:5] == ["3", f"{rest[0]}too slow", "Pruned", f"{race.score(rest[0]):.4f}", "1"]

        board.get_by_role("button", name="Time").focus()
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowDown")
        expect(board.get_by_role("link", name=second, exact=True)).to_be_focused()
        race.train(second)
        expect(board.get_by_role("link")).to_contain_text([second, best])
        expect(board.get_by_role("link", name=second, exact=True)).to_be_focused()
        page.keyboard.press("End")
        last = board.get_by_role("link", name=rest[-1], exact=True)
        expect(last).to_be_focused()
        expect(last).to_be_in_viewport(ratio=1)
        assert len(cells(board)) < 20

        for first in ("net-0", "net-1000"):
            board.get_by_role("button", name="Definition").press("Enter")
            expect(board.get_by_role("link").first).to_have_text(first)


def test_pointing_at_a_pruned_curve_tells_why(page):
    with StagedRace(2).served() as race:
        for name in ["net-0", "net-1"] * 3:
            race.train(name)
        race.prune("net-1", "not the best at epoch 3")
        race.open_in(page)
        expect(card(page, "Leaderboard")).to_contain_text("1 pruned")
        box, tooltip = page.locator("canvas").first.bounding_box(), page.locator(".tooltip").first
        seen = set()
        for y in range(0, int(box["height"]), 20):
            page.mouse.move(box["x"] + box["width"] - 15, box["y"] + y)
            seen.add(tooltip.text_content())
        assert f"net-1{race.score('net-1'):.4f} at epoch 3Pruned: not the best at epoch 3" in seen


def test_a_queued_job_says_whether_there_is_a_worker(page):
    with StagedRace(3).served() as race:
        race.status, workers, race.workers = "queued", race.workers, []
        race.open_in(page)
        expect(page.get_by_text("Waiting for a worker")).to_be_visible()  # one may be starting
        wait_a_minute = "() => { const later = Date.now() + 60_000; Date.now = () => later; }"
        until(lambda: page.evaluate(wait_a_minute) or page.get_by_text("No worker is there to train").count())
        race.workers = workers
        expect(page.get_by_text("Waiting for a worker")).to_be_visible()


def test_a_curve_may_come_before_its_job_has_a_metric(page):
    with StagedRace(2).served() as race:
        race.train("net-0")
        unplanned = race._job() | {"metric": None, "maximize": None, "spec": None}
        page.route(f"**/v1/jobs/{unplanned['id']}", lambda route: route.fulfill(json=unplanned))
        race.open_in(page)
        page.get_by_text("Training loss").click()
        expect(card(page, "Leaderboard")).to_contain_text("1 training")
        card(page, "Leaderboard").get_by_role("cell", name="Training").hover()
        until(lambda: has_ink(card(page, "Learning curves").locator("canvas")))


def test_a_restarted_worker_keeps_its_lane_and_a_row_leads_to_what_its_evaluator_found(page):
    with StagedRace(2).served() as race:
        for n in range(4):
            span = {"from_epoch": n, "to_epoch": n + 1, "started": n, "ended": n + 1}
            race._emit("chunk.done", name="net-0", worker=f"train-0.{n:06}@host", **span)
        race.prune("net-1", "stopped improving after epoch 1")
        found = {"runtime": "onnx", "queue": "edge", "host": "pi", "latency": 1.5, "score": 0.9, "error": None}
        record = {"name": "net-1", "status": "pruned", "curve": [], "params": {}, "training": {}, "measures": {}}
        page.route("**/definitions/net-1", lambda route: route.fulfill(json=record | {"evaluations": [found]}))
        race.open_in(page)
        expect(card(page, "Leaderboard").locator("dt")).to_have_text(["pruned", "stopped improving"])
        expect(card(page, "Chunks by worker").locator("canvas")).to_have_css("height", "64px")  # one lane and the axis
        card(page, "Leaderboard").get_by_role("cell", name="Pruned").click()
        assert cells(card(page, "Evaluators")) == [["net-1", "onnx on pi", "1.5000 ms", "0.9000"]]


def test_the_worse_of_two_curves_is_on_the_chart_too(page):
    with StagedRace(2).served() as race:
        race.ceilings["net-1"] = -5
        for name in ["net-0", "net-1"] * 3:
            race.train(name)
        race.open_in(page)
        expect(card(page, "Leaderboard")).to_contain_text("2 training")
        box, tooltip = page.locator("canvas").first.bounding_box(), page.locator(".tooltip").first
        seen = []
        for y in range(0, int(box["height"]), 12):
            page.mouse.move(box["x"] + box["width"] - 15, box["y"] + y)
            seen.append(tooltip.is_visible() and tooltip.locator("strong").inner_text())
        assert seen.index("net-0") < seen.index("net-1")
