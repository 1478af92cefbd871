// The race: curves, leaderboard and timeline, which point out the same definition.
import { legend } from "../charts/plot.js";
import { h, refilling, setText } from "../core/dom.js";
import { count } from "../core/format.js";
import { series } from "../core/theme.js";
import { card, segments } from "../core/widgets.js";
import { curves } from "./curves.js";
import { leaderboard } from "./leaderboard.js";
import { timeline } from "./timeline.js";

const MEASURES = [
  ["score", "Score"],
  ["validation_loss", "Validation loss"],
  ["train_loss", "Training loss"],
];
const STATUSES = ["training", "waiting", "completed", "pruned", "failed", "cancelled"];

export function raceTab(standings) {
  const parts = [curves, leaderboard, timeline].map((make) => make(standings, { onHover }));
  const [lines, board, lanes] = parts;
  const [tally, key] = [h("span"), h("div")];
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
    showKey(standings.families, STATUSES.slice(3).some((status) => byStatus.has(status)));
    for (const part of parts) part.update(ranked);
  }

  const element = h("div.race", [
    card("Learning curves", { name: "curves", tools: segments("Measure", MEASURES, lines.show) }, lines.element, key),
    card("Leaderboard", { name: "leaderboard", hint: tally }, board.element),
    card("Chunks by worker", { name: "timeline" }, lanes.element),
  ]);
  return { element, update };
}
