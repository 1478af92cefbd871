// The choices that go into a job's spec.
import { fill, h, setText } from "../core/dom.js";
import { listed } from "../core/format.js";
import { metricExplained, metricName } from "../core/metrics.js";
import { attempt, checkbox, field, menu } from "../core/widgets.js";

const UNITS = [
  ["1", "seconds"],
  ["60", "minutes"],
  ["3600", "hours"],
];

// The rows below which a table gets folds, as `keirin fit` has it.
const foldsBelow = ({ ensemble, refit = true }) => (ensemble ? 10_000 : 4000) * (refit ? 1 : 5);

export function raceForm(draft, { onStart }) {
  const [fields, problems, startButton] = [h("div.stack"), h("div"), h("button.primary", "Start the race")];
  const meaning = h("span");
  const start = () => onStart(spec, foldsBelow(chosen()));
  const form = h("form.stack", { oninput: note, onsubmit: attempt(problems, start) }, fields, problems, startButton);
  let dataset = null;

  function chosen() {
    const named = [...form.elements].filter(({ name }) => name);
    return Object.fromEntries(
      named.map(({ name, type, checked, value }) => [name, type === "checkbox" ? checked : value]),
    );
  }

  function note() {
    Object.assign(draft.fields, chosen());
    draft.save();
    explain();
  }

  function explain() {
    const metric = form.elements.metric.value || dataset.preview.metrics[0];
    setText(meaning, `It picks the winner. ${metricExplained(metric)}`);
  }

  function spec() {
    const { time, unit, tags, families, seed, priority, stop_at, ...plain } = chosen();
    const features = ["binary", "regression"].includes(dataset.task) ? dataset.columns : [];
    const going = (way) =>
      features
        .filter(({ name, role }) => role === "feature" && draft.directions.get(name) === way)
        .map(({ name }) => name);
    const given = {
      ...plain,
      time: time && time * unit,
      tags: tags && listed(tags),
      families: families && listed(families),
      seed: seed && Number(seed),
      priority: priority && Number(priority),
      race: stop_at && { stop_at: Number(stop_at) },
      increasing: going("increasing"),
      decreasing: going("decreasing"),
    };
    return Object.fromEntries(Object.entries(given).filter(([, value]) => value !== ""));
  }

  function show(latest) {
    const [wasOpen, focused] = [
      fields.querySelector("details")?.open,
      form.contains(document.activeElement) && document.activeElement.name,
    ];
    dataset = latest;
    startButton.disabled = !dataset.parts;
    fill(fields, fieldsOf(dataset, draft.fields, { meaning, wasOpen }));
    if (focused) form.elements[focused]?.focus();
    explain();
  }

  return { element: form, show };
}

function fieldsOf({ kind, task, classes, preview }, values, { meaning, wasOpen }) {
  const input = (name, placeholder, more) =>
    h("input", { name, placeholder, value: values[name], autocomplete: "off", ...more });
  const number = (name, placeholder, more) => input(name, placeholder, { type: "number", ...more });
  const tick = (name, label, hint, usual = false) => checkbox(label, hint, { name, checked: values[name] ?? usual });
  const [usual, ...others] = preview.metrics;
  const metrics = [
    ["", usual ? metricName(usual) : "The usual one"],
    ...others.map((name) => [name, metricName(name)]),
  ];
  const time = number("time", "None", { min: 0.01, step: "any", "aria-label": "Time budget" });
  const unit = menu(UNITS, values.unit ?? "60", { name: "unit", "aria-label": "Unit of the time budget" });
  const positives = task === "binary" && [["", "The usual one"], ...Object.keys(classes).map((name) => [name, name])];
  return [
    field("Name", input("name", "That of the file")),
    field("Metric", menu(metrics, values.metric, { name: "metric" }), meaning),
    field(
      "Time budget",
      h("div.joined", time, unit),
      "Without one, the usual models race once. With one, a search for better settings fills it.",
    ),
    positives &&
      field(
        "Threshold",
        input("threshold", "The likelier class"),
        "When to say the positive class: 0.3, recall=0.8, precision=0.9 or costs=1:5",
      ),
    tick("ensemble", "Ensemble", "Average the best few models. It often scores better, and predicts more slowly"),
    h("details", { open: wasOpen }, h("summary", "More choices"), [
      h("div.stack", [
        positives &&
          field("Positive class", menu(positives, values.positive, { name: "positive" }), "The one that you look for"),
        kind === "table" && tick("refit", "Refit", "Once it is scored, train it again on all rows", true),
        tick("debug", "Debug", "Record each batch's loss and each layer's weights, and watch for NaN"),
        field("Families", input("families", "All that suit"), "The kinds of model to race, by the names in the manual"),
        field("Stop at", number("stop_at", "Never", { step: "any" }), "The first to reach this validation score wins"),
        field("Seed", number("seed", "0", { min: 0 }), "The same seed gives the same winner"),
        field("Tags", input("tags", "None"), "Words to find the job by, with commas between"),
        field("Priority", number("priority", "0"), "Of your own jobs, the highest goes first"),
        field("Webhook", input("webhook", "None"), "An address to call when it ends, on a host that the server allows"),
      ]),
    ]),
  ];
}
