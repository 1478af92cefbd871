// A job's title, figures, controls, and whatever must be said of its state.
import { fill, h, refilling, setText } from "../core/dom.js";
import { capitalised, count, duration, figure, moment } from "../core/format.js";
import { inPageWords } from "../core/messages.js";
import { metricInProse } from "../core/metrics.js";
import { href } from "../core/routes.js";
import { badge, errorNotice, facts, notice, warningNotices } from "../core/widgets.js";
import { dataOf, shortId, titleOf } from "../lists/jobs.js";
import { jobControls } from "./job-controls.js";

const START_UP_MS = 20_000; // for which workers that are starting may not have reported

export function jobHeading(api, standings, { onChange }) {
  const [title, status, subtitle, figures] = [h("h1"), h("span", { role: "status" }), h("p.muted"), h("div")];
  const [connection, problems, state, warnings] = [h("div", { role: "status" }), h("div"), h("div"), h("div")];
  const budget = h("progress", { "aria-label": "Share of the time budget used" });
  const tools = api.isLive ? jobControls(api, standings, { problems, onChange }) : null;
  const showStatus = refilling(status, badge);
  const showFigures = refilling(figures, (entries) => facts(entries));
  const showState = refilling(state, stateNotice);
  const showWarnings = refilling(warnings, warningNotices);
  const { parent } = standings.job;
  const back = parent ? h("a", { href: href("jobs", parent) }, "← The whole job") : h("a", { href: "#/" }, "← Jobs");
  let workerSeenAt = Date.now();

  function update() {
    const { job, workers } = standings;
    const hasBudget = job.seconds_left != null && job.spec?.time;
    setText(title, titleOf(job));
    document.title = `${job.name ?? `${title.textContent} ${shortId(job)}`} · ${job.status} · Keirin`;
    showStatus(job.status);
    setText(subtitle, subtitleOf(job, title.textContent));
    showFigures(job.status === "deleted" ? [] : figuresOf(standings));
    budget.hidden = !hasBudget;
    if (hasBudget) budget.value = 1 - job.seconds_left / job.spec.time;
    if (workers === null || workers.some(({ queue }) => queue === "train")) workerSeenAt = Date.now();
    const followsAnother = job.stage > 1 && !job.spec;
    showState(job.status, job.error, { lacksWorker: Date.now() - workerSeenAt > START_UP_MS, followsAnother });
    const unheard = job.webhook?.error && `The webhook has not been delivered: ${job.webhook.error}`;
    showWarnings(standings.warnings.concat(unheard || []));
    tools?.update();
  }

  const element = h("div.stack", [
    h("div.heading", h("div.subject", api.isLive && back, h("div.titled", title, status), subtitle), tools?.element),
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
      fill(problems, error.status !== 404 && errorNotice(error));
    },
  };
}

function subtitleOf(job, title) {
  const { label, task, created_at, tags = [] } = job;
  const parts = [dataOf(job) !== title && dataOf(job), label && `Label: ${label}`, task && capitalised(task)];
  return [...parts, moment(created_at), !job.name && shortId(job), ...tags.map((tag) => `#${tag}`)]
    .filter(Boolean)
    .join(" · ");
}

function figuresOf(standings) {
  const { job, definitions } = standings;
  const [leader] = standings.ranked();
  const [whose, score] = job.winner
    ? ["Winner's", job.winner.validation[job.metric]]
    : ["Best", leader?.rank && leader.score];
  return [
    job.metric && definitions.size > 0 && [`${whose} validation ${metricInProse(job.metric)}`, figure(score)],
    definitions.size > 0 && ["Definitions", count(definitions.size)],
    ["Epochs", count(job.epochs_trained)],
    ["Race time", duration(job.seconds)],
    job.seconds_left != null && ["Time left", duration(Math.max(Math.round(job.seconds_left), 0))],
  ];
}

function stateNotice(status, error, { lacksWorker, followsAnother }) {
  const waiting = (text) => notice("info", h("span.waiting", text));
  if (status === "succeeded") return null;
  if (status === "deleted") return notice("info", "This job has been deleted.");
  if (status === "failed") return notice("error", h("span", h("strong", "The job failed. "), inPageWords(error)));
  if (status === "cancelled") return notice("info", "The job was cancelled, so it has no winner.");
  if (status === "paused") return notice("info", "Paused. Nothing more is trained, and the clock stands still.");
  if (lacksWorker) {
    return notice(
      "warning",
      h("span", "No worker is there to train. Start one with ", h("code", "keirin worker"), "."),
    );
  }
  if (followsAnother) return waiting("Waiting for the stage before it to end.");
  return status === "queued" && waiting("Waiting for a worker to begin.");
}
