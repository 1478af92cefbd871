// Predicts with the winner, from a form or from dropped files.
import { fill, h } from "../core/dom.js";
import { dropzone } from "../core/dropzone.js";
import { count, counted, figure, moment } from "../core/format.js";
import { path } from "../core/routes.js";
import { attempt, bar, card, emptyState, field, loading, notice, spinner, table } from "../core/widgets.js";
import { snippetCard } from "./snippets.js";

const MOST_CLASSES = 6;
const MOST_REASONS = 8;
const MOST_ROWS = 200;
const MOST_FIELDS = 200;
const SOME_FILE = { table: "rows.csv", images: "image.jpg", files: "file" };

export function tryTab(api, { job }) {
  if (!job.model) return { element: emptyState("The winner's model is deleted", "The race is still here.") };
  const at = path("models", job.model);
  return { element: loading(async () => bench(api, ...(await Promise.all([api.get(at), api.get(`${at}/insights`)])))) };
}

function bench(api, model, { examples }) {
  const at = path("models", model.id, "predict");
  const isTable = model.kind === "table";
  const hasForm = isTable && model.columns.length <= MOST_FIELDS;
  const hint = hasForm ? "Fill in a row, or drop a table." : "Drop a file to see what the model makes of it.";
  const result = h("div.stack", { "aria-live": "polite" }, emptyState("Nothing asked yet", hint));
  const resultCard = card("Prediction", { name: "prediction" }, result);
  const snippets = snippetCard(api, model);
  const encoding = h("input", { placeholder: "detected", autocomplete: "off" });

  const number = (placeholder) => h("input", { type: "number", min: 0, max: 1, step: "any", placeholder });
  const [threshold, interval] = [number(model.threshold ? figure(model.threshold.probability) : "Its own"), number("None")];
  const isRecent = Boolean(model.made); // an older model has neither reasons nor intervals
  if (model.task === "regression" && isRecent) interval.value = 0.8;

  function question({ withReasons = false } = {}) {
    const given = Object.entries({ threshold, interval }).filter(([, input]) => input.value);
    const asked = Object.fromEntries(given.map(([key, input]) => [key, input.valueAsNumber]));
    return withReasons && isRecent ? { explain: MOST_REASONS, ...asked } : asked;
  }

  async function predict(asked, send, preview) {
    fill(result, spinner("Predicting…"));
    resultCard.scrollIntoView({ block: "nearest" });
    const { predictions, warnings = [] } = await send();
    fill(result, [
      warnings.map((warning) => notice("warning", warning)),
      predictions.length === 1 ? single(predictions[0], model, asked, preview) : several(predictions, asked),
    ]);
  }

  function predictRow(row) {
    const asked = question({ withReasons: true });
    return predict(asked, () => api.post(at, { rows: [row], ...asked }));
  }

  const predictFiles = (files) =>
    attempt(result, () => {
      const [form, asked] = [new FormData(), question()];
      for (const file of files) form.append("file", file);
      for (const [key, value] of Object.entries({ encoding: encoding.value, ...asked })) form.append(key, value);
      snippets.show({ file: files[0].name, asked });
      return predict(asked, () => api.upload(at, form), model.kind === "images" && previewOf(files[0]));
    })();

  const zone = dropzone({
    title: {
      table: hasForm ? "Or drop a table" : "Drop a table",
      images: "Drop images here",
      files: "Drop files here",
    }[model.kind],
    hint: isTable ? "With the same columns. Each row gets a prediction." : "One or several, or a zip of them",
    multiple: !isTable,
    onFiles: predictFiles,
  });
  const option =
    (model.task === "binary" && field("Threshold", threshold, `Above this probability, it says “${model.positive}”.`)) ||
    (model.task === "regression" && isRecent && field("Interval", interval, "The share of labels that it is to cover."));
  const form =
    hasForm &&
    rowForm(model.columns, new Map(Object.entries(examples)), {
      option,
      onChange: (row) => snippets.show({ row, asked: question({ withReasons: true }) }),
      onSubmit: (readRow) => attempt(result, () => predictRow(readRow())),
    });
  if (!hasForm) snippets.show({ file: SOME_FILE[model.kind], asked: question() });
  const options = h("div.fields", [
    isTable && field("Encoding", encoding, "Of the table that you drop, such as cp1250."),
    !hasForm && option,
  ]);
  return h("div.cards", card("Input", { hint: originOf(model) }, form, zone, options), resultCard, snippets.element);
}

const originOf = ({ made }) =>
  made && `The model is from ${moment(made.at)}, and learnt from ${made.data.name} (${counted(made.data.rows, "row")}).`;

function rowForm(columns, examples, { option, onChange, onSubmit }) {
  const inputs = columns.map(({ name, kind }, i) => {
    const values = examples.get(name) ?? [];
    const list = kind === "categorical" || kind === "boolean" ? `values-${i}` : null;
    const input = h(kind === "text" ? "textarea" : "input", { list, placeholder: "missing", autocomplete: "off" });
    input.value = values[0] ?? "";
    return {
      name,
      input,
      suggestions:
        list &&
        h(
          "datalist",
          { id: list },
          values.map((value) => h("option", { value })),
        ),
    };
  });
  const readRow = () => Object.fromEntries(inputs.map(({ name, input }) => [name, input.value || null]));
  const changed = () => onChange(readRow());
  changed();
  const form = h("form.stack", { oninput: changed, onsubmit: onSubmit(readRow) }, [
    h(
      "div.fields",
      inputs.map(({ name, input, suggestions }) => [field(name, input), suggestions]),
    ),
    option,
    h("div", h("button.primary", "Predict")),
  ]);
  form.addEventListener("submit", changed);
  return form;
}

function previewOf(file) {
  if (!/^image\/(png|jpeg|gif|webp|bmp)$/.test(file.type)) return null;
  const src = URL.createObjectURL(file);
  return h("img", { src, alt: "", onload: () => URL.revokeObjectURL(src) });
}

const spelled = (prediction) => (typeof prediction === "number" ? figure(prediction) : prediction);

const span = ({ lower, upper }) => `${figure(lower)} to ${figure(upper)}`;
const coverage = ({ interval }) => `${Number((100 * interval).toPrecision(6))}% interval`;

function reasonsTable({ prediction, base, reasons }, model) {
  const largest = Math.abs(reasons[0].effect) || 1;
  const signed = (effect) => (effect > 0 ? "+" : "") + figure(effect, { beside: largest });
  const columns = [
    { title: "Reason", kind: "name", cell: ({ column }) => column },
    { title: "", kind: "bar", cell: ({ effect }) => bar(Math.abs(effect) / largest, effect > 0 ? "accent" : "faded") },
    { title: "Effect", kind: "number", cell: ({ effect }) => signed(effect) },
  ];
  const what = model.task === "regression" ? "prediction" : `probability of “${model.positive ?? prediction}”`;
  return [h("p.muted", `What moves the ${what} from its usual ${figure(base)}`), table("Reasons", columns, reasons)];
}

function single(answer, model, asked, preview) {
  const { prediction, probabilities, file } = answer;
  const threshold = asked.threshold ?? model.threshold?.probability;
  const likeliest = Object.entries(probabilities ?? {}).sort((a, b) => b[1] - a[1]);
  const columns = [
    { title: "Class", kind: "name", cell: ([name]) => name },
    { title: "", kind: "bar", cell: ([name, share]) => bar(share, name === prediction ? "accent" : "faded") },
    { title: "Probability", kind: "number", cell: ([, share]) => share.toFixed(4) },
  ];
  return [
    h("div.answer", preview, h("div", h("p.muted", file ?? model.label), h("strong", spelled(prediction)))),
    answer.lower != null && h("p.muted", `${coverage(asked)}: ${span(answer)}`),
    threshold != null && h("p.muted", `It says “${model.positive}” above a probability of ${figure(threshold)}.`),
    probabilities && table("Probabilities", columns, likeliest.slice(0, MOST_CLASSES)),
    answer.reasons && reasonsTable(answer, model),
  ];
}

function several(predictions, asked) {
  const rows = predictions.slice(0, MOST_ROWS).map((answer, i) => ({ ...answer, row: i + 1 }));
  const columns = [
    { title: rows[0]?.file ? "File" : "Row", kind: "name", cell: ({ file, row }) => file ?? count(row) },
    { title: "Prediction", kind: "name", cell: ({ prediction }) => spelled(prediction) },
    rows[0]?.lower != null && { title: coverage(asked), kind: "number", cell: span },
    rows[0]?.probabilities && {
      title: "Its probability",
      kind: "number",
      cell: ({ prediction, probabilities }) => probabilities[prediction].toFixed(4),
    },
  ];
  const all = counted(predictions.length, "prediction");
  return [
    h("p.muted", predictions.length > MOST_ROWS ? `The first ${MOST_ROWS} of ${all}. The call below gives all.` : all),
    table("Predictions", columns.filter(Boolean), rows),
  ];
}
