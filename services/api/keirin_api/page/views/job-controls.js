// A job's buttons: pause, resume and cancel while it lasts, and its downloads afterwards.
import { h, setText } from "../core/dom.js";
import { href, path } from "../core/routes.js";
import { attempt } from "../core/widgets.js";
import { hasEnded } from "../race/standings.js";

export function jobControls(api, standings, { problems, onChange }) {
  const at = path("jobs", standings.job.id);
  const button = (selector, text, action) => h(selector, { onclick: attempt(problems, action) }, text);
  const change = (action) => api.post(`${at}/${action}`).then(onChange);
  const isPaused = () => standings.job.status === "paused";

  const toggle = button("button", "Pause", () => change(isPaused() ? "resume" : "pause"));
  const confirm = attempt(problems, () => change("cancel"));
  const cancel = h("button.danger", { onclick: () => dialog.showModal() }, "Cancel");
  const dialog = h("dialog.card", { "aria-label": "Cancel this job?" }, [
    h("form.stack", { method: "dialog" }, [
      h("div", h("h2", "Cancel this job?"), h("p.muted", "It ends for good, without a winner.")),
      h("div.tools", h("button", "Keep it"), h("button.danger", { onclick: () => confirm() }, "Cancel the job")),
    ]),
  ]);
  const [report, csv] = ["report.html", "report.csv"].map((name) =>
    button("button", name, () => api.save(`${at}/${name}`, name)),
  );
  const model = button("button.primary", "Download model", () =>
    api.save(path("models", standings.job.model, "download"), `${standings.job.model}.zip`),
  );

  const validation = button("button", "validation.csv", () =>
    api.save(path("models", standings.job.model, "validation.csv"), "validation.csv"),
  );
  const state = button("button.primary", "Download state", () =>
    api.save(`${at}/state.safetensors`, "state.safetensors"),
  );

  const again = h("a.button", { href: href("datasets", standings.job.dataset) }, "Start another");

  function update() {
    const { job } = standings;
    toggle.hidden = cancel.hidden = hasEnded(job);
    report.hidden = csv.hidden = !hasEnded(job) || !job.metric;
    model.hidden = validation.hidden = !job.model;
    state.hidden = !job.function || !job.winner;
    again.hidden = !hasEnded(job) || job.status === "succeeded" || !job.dataset;
    setText(toggle, isPaused() ? "Resume" : "Pause");
  }

  return { element: h("div.tools", toggle, cancel, report, csv, validation, model, state, again, dialog), update };
}
