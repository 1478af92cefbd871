// The models and their aliases.
import { formOf } from "../core/api.js";
import { ask } from "../core/dialog.js";
import { fill, h, refilling } from "../core/dom.js";
import { NONE, figure, moment } from "../core/format.js";
import { metricName } from "../core/metrics.js";
import { href, path } from "../core/routes.js";
import { attempt, badge, card, emptyState, field } from "../core/widgets.js";
import { usualActions } from "./actions.js";
import { shortId } from "./jobs.js";
import { cell, listing, record } from "./listing.js";

const WHAT_AN_ALIAS_IS =
  "An alias, such as production, stands wherever a model's id does. Move it, and its callers get another model.";

export const modelTitle = (model) =>
  model.name ?? `${model.made?.data.name ?? model.label ?? "Model"} ${shortId(model)}`;

export function modelsView(api) {
  const [problems, aliases] = [h("div"), h("div")];
  const showAliases = refilling(aliases, (items) => items.length > 0 && aliasCard(api, items, () => models.refresh()));
  const onLoad = async () => showAliases((await api.get("aliases?limit=1000")).items);
  const empty = emptyState("No models yet", "Each race that succeeds leaves one.");
  const models = listing(api, "models", { rowOf, empty, onLoad });

  function rowOf(model, refresh) {
    const { id, status, metric, label, members, created_at } = model;
    const [title, part] = [modelTitle(model), model.test?.[metric] != null ? "test" : "validation"];
    const madeOf = members && (members.length > 1 ? `an ensemble of ${members.length}` : members[0].name);
    const cells = [
      cell("div.title", title, label && `Label: ${label} · ${madeOf}`),
      h("div.aliases", model.aliases.length ? model.aliases.map((name) => h("span.badge.alias", name)) : badge(status)),
      metric ? cell("div", figure(model[part][metric]), `${metricName(metric)}, ${part}`) : cell("div.muted", NONE),
      cell("div.when", null, moment(created_at)),
    ];
    const Alias = status === "ready" && (() => askAlias(api, model, refresh));
    return record(href("models", id), cells, title, { Alias, ...usualActions(api, "models", model, title, refresh) });
  }

  const send = attempt(problems, async () => {
    const form = formOf({ file: input.files[0] });
    input.value = "";
    await api.upload("models", form);
    models.refresh();
  });
  const input = h("input", { type: "file", hidden: true, "aria-label": "Model to import", onchange: send });
  const tools = h("div", h("button", { onclick: () => fill(problems) && input.click() }, "Import a download"), input);
  return {
    element: h("div.stack.home", h("h1", "Models"), aliases, card("Stored", { tools }, problems, models.element)),
  };
}

function askAlias(api, model, onDone) {
  const input = h("input", { required: true, autofocus: true, placeholder: "production", autocomplete: "off" });
  const onConfirm = () => api.put(path("aliases", input.value.trim()), { model: model.id }).then(onDone);
  const content = field("Alias", input, "One that exists moves here at once.");
  ask(api, {
    title: `Give “${modelTitle(model)}” an alias`,
    text: WHAT_AN_ALIAS_IS,
    content,
    confirm: "Set the alias",
    onConfirm,
  });
}

function aliasCard(api, aliases, onDone) {
  function row({ name, model, previous, history }) {
    const at = path("aliases", name);
    const confirm = (action, text, send) => () =>
      ask(api, {
        title: `${action} “${name}”?`,
        text,
        confirm: `${action} the alias`,
        isDangerous: true,
        onConfirm: () => send().then(onDone),
      });
    const actions = {
      "Roll back":
        previous && confirm("Roll back", `Its callers get ${previous} again.`, () => api.post(`${at}/rollback`)),
      Delete: confirm("Delete", "Calls that name it will fail. Its model stays.", () => api.delete(at)),
    };
    const move = (one) =>
      h("li", `${moment(one.at)}: ${one.rollback ? "rolled back to" : "set to"} `, h("code", one.model));
    return h("li", [
      record(href("models", model), cell("div.title", name, model), name, actions),
      h("details", h("summary", "History"), h("ul.muted", history.map(move))),
    ]);
  }

  return card("Aliases", { hint: WHAT_AN_ALIAS_IS }, h("ul.records", aliases.map(row)));
}
