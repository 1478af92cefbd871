// The race: curves, leaderboard and timeline, which point out the same definition.
import { legend } from "../charts/plot.js";
import { h, refilling, setText } from "../core/dom.js";
import { count } from "../core/format.js";
import { href } from "../core/routes.js";
import { series } from "../core/theme.js";
import { card, facts, notice, segments } from "../core/widgets.js";
import { curves } from "./curves.js";
import { leaderboard } from "./leaderboard.js";
import { isOut } from "./standings.js";
import { timeline } from "./timeline.js";

const MEASURES = [
  ["score", "Score"],
  ["validation_loss", "Validation loss"],
  ["train_loss", "Training loss"],
];
const STATUSES = ["training", "waiting", "completed", "pruned", "failed", "cancelled"];
const HINTS = {
  curves: "An epoch is one pass over the training rows. The ring marks the thick curve's best.",
  leaderboard: "A definition is one kind of model with its settings. Click one for its details.",
  timeline: "A chunk is a few epochs of one definition, which one worker trains in one go.",
};
const STOPPED = "Its score no longer got better, so it trained no further. Its best epoch still counts.";
// Each is explained once a row of the leaderboard has it.
const TERMS = [
  ["pruned", "Stopped early because others did better, which leaves them more time."],
  ["heat", "Definitions that learn at a like pace, such as all nets, and are only compared with each other."],
  ["generation", "Definitions that a search proposed together."],
  ["stopped improving", STOPPED],
  ["out of patience", STOPPED], // as the first release stored it
  ["diverged", "Its loss became infinite, most often because its learning rate is too high."],
];

export function raceTab(standings) {
  const parts = [curves, leaderboard, timeline].map((make) => make(standings, { onHover }));
  const [lines, board, lanes] = parts;
  const [result, tally, key, terms] = [h("div"), h("p.muted"), h("div"), h("div")];
  const showTerms = refilling(terms, (entries) => entries.length > 0 && facts(entries, "dl.terms"));
  const showResult = refilling(result, (name) => name && resultNotice(standings.job));
  const showKey = refilling(key, (families, hasDropped) =>
    legend([
      ...(families.length > 1 ? families.map((name, i) => ({ name, colour: series(i) })) : []),
      ...(hasDropped ? [{ name: "out of the race", colour: "faded" }] : []),
    ]),
  );
  let hovered = null;

  function onHover(name) {
    if (name !== hovered) for (const part of parts) part.highlight(name);
    hovered = name;
  }

  function update() {
    const ranked = standings.ranked();
    const byStatus = Map.groupBy(ranked, ({ status }) => status);
    const present = STATUSES.filter((status) => byStatus.has(status));
    const counts = present.map((status) => `${count(byStatus.get(status).length)} ${status}`);
    setText(tally, counts.join(" · ") || "No definition has entered");
    showKey(
      standings.families,
      ranked.some((definition) => isOut(definition) && definition.curve.length),
    );
    const said = [...present, ...new Set(ranked.map(({ reason }) => reason))].join(" ");
    showTerms(TERMS.filter(([term]) => said.includes(term)));
    showResult(standings.job.winner?.name);
    for (const part of parts) part.update(ranked);
  }

  const tools = !standings.job.function && segments("Measure", MEASURES, lines.show);
  const grid = h("div.race", [
    card("Learning curves", { name: "curves", hint: HINTS.curves, tools }, lines.element, key),
    card("Leaderboard", { name: "leaderboard", hint: HINTS.leaderboard }, tally, board.element, terms),
    card("Chunks by worker", { name: "timeline", hint: HINTS.timeline }, lanes.element),
  ]);
  return { element: h("div.stack", result, grid), update };
}

function resultNotice({ id, winner }) {
  const name = winner.members.length > 1 ? `An ensemble of ${winner.members.length}` : winner.name;
  const link = h("a", { href: href("jobs", id, "winner") }, "See the winner →");
  if (winner.beats_baseline !== false) return notice("good", h("span", h("strong", name), " won the race."), link);
  return notice("warning", h("span", h("strong", name), " won the race, but is no better than a guess."), link);
}
