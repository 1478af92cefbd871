// The winner of a race of a user's own code: its score and its parameters.
import { h } from "../core/dom.js";
import { count, figure, spelled } from "../core/format.js";
import { metricExplained, metricInProse, metricName } from "../core/metrics.js";
import { href } from "../core/routes.js";
import { card, facts } from "../core/widgets.js";

export function resultTab(_api, { job }) {
  const { name, params, validation, members } = job.winner;
  const others = Object.entries(validation).filter(([key]) => key !== job.metric);
  const verdict = h("section.card.verdict", { "aria-label": "Winner" }, [
    h("div", h("p.muted", "Winner"), h("h2", h("a", { href: href("jobs", job.id, "definitions", name) }, name))),
    h("p", h("strong", figure(validation[job.metric])), h("span.muted", metricInProse(job.metric))),
    facts([["Best epoch", count(members[0].epoch)], ...others.map(([key, value]) => [metricName(key), figure(value)])]),
    h(
      "p",
      metricExplained(null, job.maximize),
      " This score chose the winner, so test it on rows that the race never saw.",
    ),
  ]);
  const entries = Object.entries(params).map(([key, value]) => [key, spelled(value)]);
  return {
    element: h("div.cards", verdict, card("Its parameters", { name: "params" }, facts(entries, "dl.settings"))),
  };
}
