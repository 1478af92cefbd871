"""How smooth the live race is with many definitions, against ten in the same run. See benchmarks/README.md."""

import argparse
import itertools
import statistics
import time

from playwright.sync_api import Browser, expect

from tests.support.browser import card, chromium, watched_page
from tests.support.staged_race import StagedRace

N_EPOCHS_BEFORE = 9
CHUNKS_PER_SECOND = 50

# Scrolls the leaderboard in every frame, and notes when each began.
RECORD_FRAMES = """() => {
    const board = document.querySelector(".leaderboard");
    window.frameTimes = [];
    requestAnimationFrame(function note(time) {
        board.scrollTop = (frameTimes.push(time) * 16) % (board.scrollHeight - board.clientHeight || 1);
        requestAnimationFrame(note);
    });
}"""


def measure(browser: Browser, n_definitions: int, seconds: float) -> dict[str, float]:
    """Every definition has a curve. Then chunks come at a steady rate, and a third of the definitions are pruned."""
    with StagedRace(n_definitions).served() as race, watched_page(browser) as page:
        for name in list(race.ceilings) * N_EPOCHS_BEFORE:
            race.train(name)
        race.open_in(page)
        expect(card(page, "Leaderboard")).to_contain_text(f"{n_definitions:,} training", timeout=60_000)
        page.wait_for_timeout(1000)
        by_score = sorted(race.ceilings, key=race.score)
        doomed, survivors = by_score[: n_definitions // 3], itertools.cycle(by_score[n_definitions // 3 :])
        n_chunks, n_doomed = round(seconds * CHUNKS_PER_SECOND), len(doomed)

        page.evaluate(RECORD_FRAMES)
        started = time.monotonic()
        for n_done in range(1, n_chunks + 1):
            race.train(next(survivors))
            while len(doomed) > n_doomed * (1 - n_done / n_chunks):
                race.prune(doomed.pop(), "not among the best")
            time.sleep(max(started + n_done / CHUNKS_PER_SECOND - time.monotonic(), 0))
        gaps = [after - before for before, after in itertools.pairwise(page.evaluate("frameTimes"))]
        assert not page.problems, page.problems
    return {"mean": statistics.mean(gaps), "p95": statistics.quantiles(gaps, n=20)[-1], "longest": max(gaps)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--definitions", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    with chromium() as browser:
        runs = [[measure(browser, n, given.seconds) for n in (10, given.definitions)] for _ in range(given.runs)]
        print(f"Chromium {browser.version}; medians of {given.runs} runs\n")
    print(f"| ms between frames | 10 definitions | {given.definitions:,} | ratio |\n| --- | --- | --- | --- |")
    for key, title in {"mean": "mean", "p95": "95th percentile", "longest": "longest"}.items():
        few, many = (statistics.median(run[i][key] for run in runs) for i in (0, 1))
        print(f"| {title} | {few:.1f} | {many:.1f} | {many / few:.2f} |")


if __name__ == "__main__":
    main()
