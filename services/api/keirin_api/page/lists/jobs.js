// Jobs as a list shows them, with their parts folded under them.
import { h } from "../core/dom.js";
import { NONE, capitalised, counted, duration, figure, moment } from "../core/format.js";
import { metricName } from "../core/metrics.js";
import { href } from "../core/routes.js";
import { badge, emptyState, menu } from "../core/widgets.js";
import { hasEnded, withTrueStatus } from "../race/standings.js";
import { usualActions } from "./actions.js";
import { cell, listing, record } from "./listing.js";

const STATUSES = ["queued", "running", "paused", "succeeded", "failed", "cancelled"];

export const dataOf = (job) => job.function ?? job.dataset_name ?? "A deleted dataset";
export const titleOf = (job) => job.name ?? (job.stage ? `Stage ${job.stage}` : dataOf(job));
export const shortId = ({ id }) => id.slice(-5);

export function jobList(api) {
  const statuses = [["", "Any status"], ...STATUSES.map((status) => [status, capitalised(status)])];
  const filters = [
    menu(statuses, "", { name: "status", "aria-label": "Status" }),
    h("input", { name: "tag", placeholder: "Tag", "aria-label": "Tag" }),
    h("input", { name: "label", placeholder: "Label", "aria-label": "Label" }),
  ];
  const unfolded = new Set();

  function rowOf(job, refresh) {
    const title = titleOf(job);
    const about = [job.name && dataOf(job), job.label && `Label: ${job.label}`, ...job.tags.map((tag) => `#${tag}`)];
    const cells = [
      cell("div.title", [title, !job.name && h("small", ` ${shortId(job)}`)], about.filter(Boolean).join(" · ")),
      ...outcome(job),
      cell("div.when", duration(job.seconds), moment(job.created_at)),
    ];
    const ontoggle = ({ target }) => unfolded[target.open ? "add" : "delete"](job.id);
    const folded = () =>
      h("details", { open: unfolded.has(job.id), ontoggle }, h("summary", partsIn(job)), partList(job));
    return [
      record(linkTo(job), cells, title, usualActions(api, "jobs", job, title, refresh)),
      job.parts.length > 0 && folded(),
    ];
  }

  const empty = emptyState("No jobs yet", "Drop a table or a zip above to start the first race.");
  return listing(api, "jobs", { rowOf, empty, filters, always: { parent: "none" } });
}

export function partList(job) {
  const kind = kindOfParts(job);
  const titles = { stage: titleOf, label: ({ label }) => label ?? "A label", dataset: dataOf };
  const row = (part) => {
    const cells = [
      cell("div.title", titles[kind](part), part.winner && `Won by ${part.winner.name}`),
      ...outcome(part),
    ];
    return h("li", record(linkTo(part), cells), part.parts.length > 0 && partList(part));
  };
  return h("ul.records", job.parts.map(row));
}

function kindOfParts({ parts }) {
  return parts[0].stage ? "stage" : new Set(parts.map(({ label }) => label)).size > 1 ? "label" : "dataset";
}

const partsIn = (job) => counted(job.parts.length, kindOfParts(job));
const linkTo = (job) => href("jobs", job.id, job.model || (job.function && job.winner) ? "winner" : "race");

function outcome(job) {
  const { winner, metric, parts } = job;
  const part = winner?.test?.[metric] != null ? "test" : "validation";
  const nWinners = parts.filter((one) => one.winner).length;
  const note =
    winner?.beats_baseline === false ? h("span.caution", "No better than a guess") : `${metricName(metric)}, ${part}`;
  return [
    h("div", badge(withTrueStatus(job).status)),
    (winner && cell("div", figure(winner[part][metric]), note)) ||
      (nWinners > 0 && cell("div", counted(nWinners, "winner"), `of ${partsIn(job)}`)) ||
      cell("div.muted", NONE, hasEnded(job) ? "No winner" : "No winner yet"),
  ];
}
