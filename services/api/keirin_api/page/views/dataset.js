// How an upload was read, and the choices that start a race on it.
import { fill, h } from "../core/dom.js";
import { capitalised, count, counted } from "../core/format.js";
import { href, path } from "../core/routes.js";
import { sleep } from "../core/waiting.js";
import { attempt, card, checkbox, field, loading, notice, spinner } from "../core/widgets.js";
import { readingOf } from "./reading.js";

const FOLDS_BELOW_FOR_ENSEMBLES = 10_000; // as `keirin fit --ensemble` has it
const UNITS = { seconds: 1, minutes: 60, hours: 3600 };
const IN_TIME = ["date", "numeric", "identifier"];
const TASKS = ["classification", "regression"];

export function datasetView(api, id) {
  return { element: loading(async () => setup(api, await onceRead(api, await api.get(path("datasets", id))))) };
}

async function onceRead(api, dataset) {
  while (dataset.status === "preparing") {
    await sleep(500);
    dataset = await api.get(path("datasets", dataset.id));
  }
  if (dataset.status !== "ready") throw new Error(dataset.error);
  return dataset;
}

function splitOptions(dataset) {
  const option = (key, text, column) =>
    h("option", { "data-key": key, "data-column": column, selected: dataset[key] === column }, `${text} ${column}`);
  const others = dataset.columns.filter(({ name }) => name !== dataset.label);
  const inOrder = others.filter(({ name, kind }) => IN_TIME.includes(kind) || name === dataset.order_by);
  const byTime = inOrder.map(({ name }) => option("order_by", "The latest by", name));
  const byGroup = others.map(({ name }) => option("group", "Whole groups of", name));
  return [
    h("option", "At random"),
    h("optgroup", { label: "As with --order-by" }, byTime),
    h("optgroup", { label: "As with --group" }, byGroup),
  ];
}

function setup(api, uploaded) {
  const isTable = uploaded.kind === "table";
  const droppedIn = ({ columns }) => columns.filter(({ role }) => role === "dropped").map(({ name }) => name);
  const dropped = new Set(droppedIn(uploaded));
  const [reading, rereadState, problems] = [h("div.stack"), h("div"), h("div")];
  const options = (values, text = String) => values.map((value) => h("option", { value }, text(value)));
  const label = h("select", { onchange: () => reread({ label: label.value }) }, [
    options(uploaded.columns.map(({ name }) => name)),
  ]);
  const task = h("select", { onchange: () => reread({ task: task.value }) }, options(TASKS, capitalised));
  const split = h("select", { onchange: () => reread(splitChosen()) });
  const time = h("input", { type: "number", min: 0.01, step: "any", placeholder: "None", "aria-label": "Time budget" });
  const unit = h("select", { "aria-label": "Unit of the time budget" }, options(Object.keys(UNITS)));
  const directions = new Map();
  const threshold = h("input", { placeholder: "The likelier class", autocomplete: "off" });
  const thresholdField = field("Threshold", threshold, "Such as 0.3, recall=0.8, precision=0.9 or costs=1:5");
  const startButton = h("button.primary", "Start the race");
  let [dataset, rereading] = [uploaded, Promise.resolve()];

  function show() {
    label.value = dataset.label;
    task.value = dataset.task === "regression" ? "regression" : "classification";
    if (isTable) fill(split, splitOptions(dataset));
    startButton.disabled = dataset.parts === null;
    thresholdField.hidden = dataset.task !== "binary";
    fill(reading, readingOf(dataset, dropped, directions));
  }

  function splitChosen() {
    const { key, column } = split.selectedOptions[0].dataset;
    return { group: "", order_by: "", ...(key && { [key]: column }) };
  }

  // A dataset never changes, so each choice derives another. One that this view made and replaced is deleted.
  async function derive(changes) {
    const form = new FormData();
    const drop = [...dropped].filter((name) => name !== (changes.label ?? dataset.label));
    for (const [key, value] of Object.entries({ from: dataset.id, ...changes })) form.append(key, value);
    for (const name of drop.length ? drop : [""]) form.append("drop", name);
    const [replaced, derived] = [dataset, await onceRead(api, await api.upload("datasets", form))];
    dataset = derived;
    dropped.delete(dataset.label);
    history.replaceState(null, "", href("datasets", dataset.id));
    if (replaced !== uploaded) await api.delete(path("datasets", replaced.id));
  }

  function reread(changes) {
    rereading = rereading.then(async () => {
      fill(rereadState, spinner("Reading it again…"));
      reading.inert = true;
      await derive(changes).then(
        () => fill(rereadState),
        (error) => fill(rereadState, notice("error", error.message)),
      );
      reading.inert = false;
      show();
    });
  }

  function promises() {
    const features = dataset.task === "multiclass" ? [] : dataset.columns.filter(({ role }) => role === "feature");
    const going = (way) => features.map(({ name }) => name).filter((name) => directions.get(name) === way);
    const rule = (!thresholdField.hidden && threshold.value.trim()) || null;
    return { threshold: rule, increasing: going("increasing"), decreasing: going("decreasing") };
  }

  async function start({ target: { elements } }) {
    const chosen = () => JSON.stringify([label.value, task.value, split.value]);
    const asked = chosen();
    await rereading;
    if (chosen() !== asked) return; // it was refused, and the form says why
    const [ensemble, debug] = [elements.ensemble.checked, elements.debug.checked];
    const refit = elements.refit?.checked;
    const wasDropped = droppedIn(dataset);
    const hasChanged = wasDropped.length !== dropped.size || wasDropped.some((name) => !dropped.has(name));
    if (isTable && (hasChanged || ensemble)) await derive(ensemble ? { folds_below: FOLDS_BELOW_FOR_ENSEMBLES } : {});
    const budget = time.value ? { time: time.valueAsNumber * UNITS[unit.value] } : {};
    const job = await api.post("jobs", { dataset: dataset.id, ensemble, refit, debug, ...budget, ...promises() });
    location.assign(href("jobs", job.id, "race"));
  }

  const budgetHint = "Without one, the default definitions race once. With one, a search fills the time.";
  const form = h("form.stack", { onsubmit: attempt(problems, start) }, [
    isTable && [field("Label", label, "The column to predict"), field("Task", task)],
    isTable && [field("Split", split, "Which rows are held back to score the models"), rereadState],
    field("Time budget", h("div.joined", time, unit), budgetHint),
    thresholdField,
    checkbox("Ensemble", "Pack a mix of the best, which is often better but slower", { name: "ensemble" }),
    isTable && checkbox("Refit", "Once it is scored, train it again on all rows", { name: "refit", checked: true }),
    checkbox("Debug", "Record each batch's loss and each layer's weights, and watch for NaN", { name: "debug" }),
    problems,
    startButton,
  ]);
  unit.value = "minutes";
  show();
  const size = isTable
    ? `${counted(uploaded.rows, "row")}, ${counted(uploaded.columns.length, "column")}`
    : `${count(uploaded.rows)} ${uploaded.kind}`;
  return [
    h("div.subject", h("a", { href: "#/" }, "← Jobs"), h("h1", uploaded.name), h("p.muted", size)),
    h("div.setup", reading, card("The race", {}, form)),
  ];
}
