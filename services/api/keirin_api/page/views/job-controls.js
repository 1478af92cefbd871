// A job's buttons: pause, resume and cancel while it lasts, and its downloads afterwards.
import { ask } from "../core/dialog.js";
import { h, setText } from "../core/dom.js";
import { counted } from "../core/format.js";
import { href, path } from "../core/routes.js";
import { attempt } from "../core/widgets.js";
import { askName, askToDelete } from "../lists/actions.js";
import { titleOf } from "../lists/jobs.js";
import { hasEnded } from "../race/standings.js";

export function jobControls(api, standings, { problems, onChange }) {
  const { id, parent, stage, dataset, children } = standings.job;
  const at = path("jobs", id);
  const button = (selector, text, action) => h(selector, { onclick: attempt(problems, action) }, text);
  const isPaused = () => standings.job.status === "paused";
  // A part that paused or went on by itself would make the status of the whole untrue.
  const whole = standings.wholes.at(-1) ?? standings.job;
  const change = (job, action) => api.post(path("jobs", job.id, action)).then(onChange);
  let dialog = null;

  function askToCancel() {
    const job = stage ? standings.wholes[0] : standings.job;
    const text =
      (stage && "A stage cannot end alone. This ends the whole job, and any stage that is training.") ||
      (parent && "This part ends for good. The others race on, and then the whole job counts as failed.") ||
      (children.length &&
        `It ends for good, with any of its ${counted(children.length, "part")} that have not ended.`) ||
      "It ends for good, without a winner.";
    const [title, confirm, onConfirm] = ["Cancel this job?", "Cancel the job", () => change(job, "cancel")];
    dialog = ask(api, { title, text, confirm, refuse: "Keep it", isDangerous: true, onConfirm });
  }

  const toggle = button("button", "", () => change(whole, isPaused() ? "resume" : "pause"));
  const cancel = h("button.danger", { onclick: askToCancel }, "Cancel");
  const rename = button("button.quiet", "Rename", () => askName(api, "jobs", standings.job, onChange));
  const leave = () => location.assign("#/");
  const remove = button("button.quiet", "Delete", () => askToDelete(api, "jobs", id, titleOf(standings.job), leave));
  const [report, csv] = ["report.html", "report.csv"].map((name) =>
    button("button", name, () => api.save(`${at}/${name}`, name)),
  );
  const ofModel = (file, name) => api.save(path("models", standings.job.model, file), name);
  const model = button("button.primary", "Download model", () => ofModel("download", `${standings.job.model}.zip`));
  const validation = button("button", "validation.csv", () => ofModel("validation.csv", "validation.csv"));
  const state = button("button.primary", "Download state", () =>
    api.save(`${at}/state.safetensors`, "state.safetensors"),
  );
  const again = h("a.button.quiet", { href: href("datasets", dataset) }, "Start another");
  const element = h("div.tools", toggle, cancel, rename, remove, again, report, csv, validation, model, state);

  function update() {
    const { job } = standings;
    element.hidden = job.status === "deleted";
    toggle.hidden = cancel.hidden = hasEnded(job);
    rename.hidden = Boolean(parent);
    remove.hidden = Boolean(parent) || !hasEnded(job);
    report.hidden = csv.hidden = !hasEnded(job) || !job.metric;
    model.hidden = validation.hidden = !job.model;
    state.hidden = !job.function || !job.winner;
    again.hidden = !hasEnded(job) || !job.dataset;
    setText(toggle, (isPaused() ? "Resume" : "Pause") + (parent ? " the whole job" : ""));
    if (hasEnded(job)) dialog?.close();
  }

  return { element, update };
}
