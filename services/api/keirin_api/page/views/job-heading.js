// A job's title, figures, controls, and whatever must be said of its state.
import { fill, h, refilling, setText } from "../core/dom.js";
import { count, counted, duration, figure, metricName, moment } from "../core/format.js";
import { href, path } from "../core/routes.js";
import { attempt, badge, facts, notice } from "../core/widgets.js";
import { hasEnded } from "../race/standings.js";

const MOST_OPEN_WARNINGS = 2;

export function jobHeading(api, standings, { title, onChange }) {
  const [status, subtitle, figures] = [h("span", { role: "status" }), h("p.muted"), h("div")];
  const [connection, problems, state, warnings] = [h("div", { role: "status" }), h("div"), h("div"), h("div")];
  const budget = h("progress", { "aria-label": "Share of the time budget used" });
  const tools = api.isLive ? controls(api, standings, { problems, onChange }) : null;
  const showStatus = refilling(status, badge);
  const showFigures = refilling(figures, (entries) => facts(entries));
  const showState = refilling(state, stateNotice);
  const showWarnings = refilling(warnings, warningNotices);
  const { id, parent } = standings.job;
  const back = parent ? h("a", { href: href("jobs", parent) }, "← The whole job") : h("a", { href: "#/" }, "← Jobs");

  function update({ announcesWinner }) {
    const { job, workers } = standings;
    const hasBudget = job.seconds_left != null && job.spec?.time;
    document.title = `${title} · ${job.status} · Keirin`;
    showStatus(job.status);
    setText(subtitle, [job.label && `Predicts ${job.label}`, job.task, moment(job.created_at)].filter(Boolean).join(" · "));
    showFigures(figuresOf(standings));
    budget.hidden = !hasBudget;
    if (hasBudget) budget.value = 1 - job.seconds_left / job.spec.time;
    const lacksWorker = workers !== null && !workers.some(({ queue }) => queue === "train");
    showState({ id, status: job.status, error: job.error, lacksWorker, winner: announcesWinner && job.winner?.name });
    showWarnings(standings.warnings);
    tools?.update();
  }

  const element = h("div.stack.tight", [
    h("div.heading", h("div.subject", api.isLive && back, h("div.titled", h("h1", title), status), subtitle), tools?.element),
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

function figuresOf(standings) {
  const { job, definitions } = standings;
  const [leader] = standings.ranked();
  return [
    job.metric && definitions.size > 0 && [`Best validation ${metricName(job.metric)}`, figure(leader.rank && leader.score)],
    definitions.size > 0 && ["Definitions", count(definitions.size)],
    ["Epochs trained", count(job.epochs_trained)],
    ["Race time", duration(job.seconds)],
    job.seconds_left != null && ["Time left", duration(Math.max(Math.round(job.seconds_left), 0))],
  ];
}

function stateNotice({ id, status, error, lacksWorker, winner }) {
  if (status === "failed") return notice("error", h("span", h("strong", "The job failed. "), error));
  if (status === "cancelled") return notice("info", "The job was cancelled, so it has no winner.");
  if (status === "paused") return notice("info", "Paused. No chunk starts, and the clock stands still.");
  if (status === "succeeded") {
    const link = h("a.button.primary", { href: href("jobs", id, "winner") }, "See the winner");
    return winner ? notice("good", h("span", "The race is won by ", h("strong", winner), "."), link) : null;
  }
  if (lacksWorker) {
    return notice("warning", h("span", "No worker is there to train. Start one with ", h("code", "keirin worker"), "."));
  }
  return status === "queued" && notice("info", h("span.waiting", "Waiting for a worker to take the first chunk."));
}

function warningNotices(warnings) {
  if (warnings.length <= MOST_OPEN_WARNINGS) {
    return warnings.length > 0 && h("div.stack.tight", warnings.map((warning) => notice("warning", warning)));
  }
  const list = h("ul", warnings.map((warning) => h("li", warning)));
  return notice("warning", h("details", h("summary", counted(warnings.length, "warning")), list));
}

function controls(api, standings, { problems, onChange }) {
  const at = path("jobs", standings.job.id);
  const button = (selector, text, action) => h(selector, { onclick: attempt(problems, action) }, text);
  const change = (action) => api.post(`${at}/${action}`).then(onChange);
  const isPaused = () => standings.job.status === "paused";

  const toggle = button("button", "Pause", () => change(isPaused() ? "resume" : "pause"));
  const cancel = h("button.danger", { onclick: () => dialog.showModal() }, "Cancel");
  const dialog = h("dialog.card", { "aria-label": "Cancel this job?" }, [
    h("form.stack", { method: "dialog" }, [
      h("div", h("h2", "Cancel this job?"), h("p.muted", "It ends for good, without a winner.")),
      h("div.tools", h("button", "Keep it"), h("button.danger", { onclick: confirm }, "Cancel the job")),
    ]),
  ]);
  const report = button("button", "Report", () => api.save(`${at}/report.html`, "report.html"));
  const csv = button("button", "CSV", () => api.save(`${at}/report.csv`, "report.csv"));
  const model = button("button.primary", "Download the model", () =>
    api.save(path("models", standings.job.model, "download"), `${standings.job.model}.zip`),
  );

  function confirm() {
    attempt(problems, () => change("cancel"))();
  }

  function update() {
    const { job } = standings;
    toggle.hidden = cancel.hidden = hasEnded(job);
    report.hidden = csv.hidden = !hasEnded(job) || !job.metric;
    model.hidden = !job.model;
    setText(toggle, isPaused() ? "Resume" : "Pause");
  }

  return { element: h("div.tools", toggle, cancel, csv, report, model, dialog), update };
}
