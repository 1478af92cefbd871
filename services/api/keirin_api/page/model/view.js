// A model by itself, which may have been imported or have outlived its job.
import { fill, h } from "../core/dom.js";
import { capitalised, moment } from "../core/format.js";
import { href, path } from "../core/routes.js";
import { attempt, loading, notice } from "../core/widgets.js";
import { modelTitle } from "../lists/models.js";
import { compareTab } from "./compare.js";
import { tryTab } from "./try.js";

const TABS = { try: ["Try it", tryTab], compare: ["Compare", compareTab] };

export function modelView(api, id) {
  const links = Object.entries(TABS).map(([tab, [title]]) =>
    h("a", { href: href("models", id, tab), "data-tab": tab }, title),
  );
  const [panel, problems, made] = [h("div.panel"), h("div"), new Map()];
  let [asked, isReady] = [null, false];

  function render() {
    if (!isReady) return;
    const tab = Object.hasOwn(TABS, asked) ? asked : "try";
    if (!made.has(tab)) made.set(tab, TABS[tab][1](api, id).element);
    for (const link of links) link.ariaCurrent = link.dataset.tab === tab ? "page" : null;
    fill(panel, made.get(tab));
  }

  async function load() {
    const model = await api.get(path("models", id));
    const back = h("a", { href: href("models") }, "← Models");
    isReady = model.status === "ready";
    if (!isReady) return [back, notice(model.error ? "error" : "info", model.error ?? "It is still being packed.")];
    const about = [`Label: ${model.label}`, capitalised(model.task), moment(model.created_at)].join(" · ");
    const download = attempt(problems, () => api.save(path("models", id, "download"), `${model.id}.zip`));
    const tools = h("div.tools", [
      model.job && h("a.button", { href: href("jobs", model.job, "winner") }, "Its job"),
      h("button.primary", { onclick: download }, "Download model"),
    ]);
    render();
    const heading = h("div.heading", h("div.subject", back, h("h1", modelTitle(model)), h("p.muted", about)), tools);
    return [heading, problems, h("nav.tabs", { "aria-label": "Model" }, links), panel];
  }

  function open([tab]) {
    asked = tab;
    render();
  }

  return { element: loading(load), open };
}
