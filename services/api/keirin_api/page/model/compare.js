// Two models side by side, and which is better on a labelled file.
import { formOf } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { dropzone } from "../core/dropzone.js";
import { NONE, capitalised, count, figure, moment } from "../core/format.js";
import { metricName } from "../core/metrics.js";
import { path } from "../core/routes.js";
import { card, emptyState, field, loading, menu, notice, table, warningNotices } from "../core/widgets.js";
import { modelTitle } from "../lists/models.js";
import { interval } from "../winner/verdict.js";
import { latestAnswer } from "./latest.js";
import { dropHint } from "./try.js";

const areComparable = (a, b) =>
  a.task === b.task && a.label.toLowerCase() === b.label.toLowerCase() && (a.kind === "table") === (b.kind === "table");

export function compareTab(api, id) {
  async function load() {
    const [first, { items }] = await Promise.all([api.get(path("models", id)), api.get("models?limit=1000")]);
    const others = items.filter(
      (other) => other.status === "ready" && other.id !== first.id && areComparable(first, other),
    );
    if (!others.length)
      return emptyState("Nothing to compare it with", `It takes a second model that predicts “${first.label}”.`);
    const choices = others.map((other) => [
      other.id,
      `${modelTitle(other)} · ${other.members[0].name} · ${moment(other.created_at)}`,
    ]);
    const [choice, pair] = [menu(choices, null, { onchange: show }), h("div.cards")];

    function show() {
      fill(pair, comparison(api, first, others[choice.selectedIndex]));
    }

    show();
    return [field("Second model", choice), pair];
  }

  return { element: loading(load) };
}

function comparison(api, first, second) {
  const result = latestAnswer(null);
  const onFiles = ([file]) =>
    result.show(`Scoring both on ${file.name}…`, async (stop) => {
      const form = formOf({ file, other: second.id });
      return outcome(await api.upload(path("models", first.id, "compare"), form, { stop }), file.name);
    });
  const hint = first.kind === "table" ? `${dropHint(first)}, and the label` : "A zip with a folder for each class";
  const caveat = "Each was tested on its own rows, so these scores may differ by chance.";
  return [
    card("Side by side", { hint: caveat, name: "pair" }, sideBySide(first, second)),
    card("On the same rows", { hint: "Use rows that neither has learnt from." }, [
      dropzone({ title: "Drop labelled data", hint, onFiles }),
      result.element,
    ]),
  ];
}

function sideBySide(first, second) {
  const rows = [
    ["Model", modelTitle],
    ["Made of", ({ members }) => members.map(({ name }) => name).join(", ")],
    ["Learnt from", ({ made }) => (made ? `${made.data.name}, ${count(made.data.rows)} rows` : NONE)],
    ["Made", ({ made, created_at }) => moment(made?.at ?? created_at)],
    ...Object.keys({ ...first.test, ...second.test }).map((key) => [
      `Test ${metricName(key)}`,
      ({ test }) => figure(test[key]),
    ]),
  ];
  const columns = [
    { title: "", cell: ([title]) => title },
    { title: "First", kind: "name", cell: ([, of]) => of(first) },
    { title: "Second", kind: "name", cell: ([, of]) => of(second) },
  ];
  return table("Side by side", columns, rows);
}

function outcome({ verdict, better, metrics, warnings = [] }, source) {
  const score = (side) => ({
    title: capitalised(side),
    kind: "number",
    cell: ([, one]) => h(one.better === side ? "strong" : "span", figure(one[side])),
  });
  const columns = [
    { title: "Metric", cell: ([name]) => metricName(name) },
    score("first"),
    score("second"),
    { title: "Second less first, 95%", kind: "number", cell: ([, one]) => interval(one) },
  ];
  return [
    warningNotices(warnings),
    notice(better ? "good" : "info", `${source}: ${verdict}`),
    table("Comparison", columns, Object.entries(metrics)),
    h("small", "A score in bold is better by more than chance."),
  ];
}
