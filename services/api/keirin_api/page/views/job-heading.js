// A job's title, figures, controls, and whatever must be said of its state.
import { fill, h, refilling, setText } from "../core/dom.js";
import { capitalised, count, duration, figure, metricInProse, moment } from "../core/format.js";
import { href } from "../core/routes.js";
import { badge, facts, notice, warningNotices } from "../core/widgets.js";
import { jobControls } from "./job-controls.js";

export function jobHeading(api, standings, { title, onChange }) {
  const [status, subtitle, figures] = [h("span", { role: "status" }), h("p.muted"), h("div")];
  const [connection, problems, state, warnings] = [h("div", { role: "status" }), h("div"), h("div"), h("div")];
  const budget = h("progress", { "aria-label": "Share of the time budget used" });
  const tools = api.isLive ? jobControls(api, standings, { problems, onChange }) : null;
  const showStatus = refilling(status, badge);
  const showFigures = refilling(figures, (entries) => facts(entries));
  const showState = refilling(state, stateNotice);
  const showWarnings = refilling(warnings, warningNotices);
  const { parent } = standings.job;
  const back = parent ? h("a", { href: href("jobs", parent) }, "← The whole job") : h("a", { href: "#/" }, "← Jobs");

  function update() {
    const { job, workers } = standings;
    const hasBudget = job.seconds_left != null && job.spec?.time;
    document.title = `${title} · ${job.status} · Keirin`;
    showStatus(job.status);
    setText(subtitle, subtitleOf(job));
    showFigures(figuresOf(standings));
    budget.hidden = !hasBudget;
    if (hasBudget) budget.value = 1 - job.seconds_left / job.spec.time;
    const lacksWorker = workers !== null && !workers.some(({ queue }) => queue === "train");
    showState(job.status, job.error, lacksWorker);
    showWarnings(standings.warnings);
    tools?.update();
  }

  const element = h("div.stack", [
    h(
      "div.heading",
      h("div.subject", api.isLive && back, h("div.titled", h("h1", title), status), subtitle),
      tools?.element,
    ),
    figures,
    budget,
    connection,
    problems,
    state,
    warnings,
  ]);
  const lost = () => notice("warning", h("span.waiting", "The connection is lost. Reconnecting…"));
  return {
    element,
    update,
    onConnection: refilling(connection, (isConnected) => !isConnected && lost()),
    onError(error) {
      fill(connection);
      fill(problems, notice("error", error.status === 404 ? "This job has been deleted." : error.message));
    },
  };
}

function subtitleOf({ label, task, created_at }) {
  return [label && `Label: ${label}`, task && capitalised(task), moment(created_at)].filter(Boolean).join(" · ");
}

function figuresOf(standings) {
  const { job, definitions } = standings;
  const [leader] = standings.ranked();
  return [
    job.metric &&
      definitions.size > 0 && [`Best validation ${metricInProse(job.metric)}`, figure(leader.rank && leader.score)],
    definitions.size > 0 && ["Definitions", count(definitions.size)],
    ["Epochs", count(job.epochs_trained)],
    ["Race time", duration(job.seconds)],
    job.seconds_left != null && ["Time left", duration(Math.max(Math.round(job.seconds_left), 0))],
  ];
}

function stateNotice(status, error, lacksWorker) {
  if (status === "succeeded") return null;
  if (status === "failed") return notice("error", h("span", h("strong", "The job failed. "), error));
  if (status === "cancelled") return notice("info", "The job was cancelled, so it has no winner.");
  if (status === "paused") return notice("info", "Paused. No chunk starts, and the clock stands still.");
  if (lacksWorker) {
    return notice(
      "warning",
      h("span", "No worker is there to train. Start one with ", h("code", "keirin worker"), "."),
    );
  }
  return status === "queued" && notice("info", h("span.waiting", "Waiting for a worker to take the first chunk."));
}
