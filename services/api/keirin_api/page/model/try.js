// Predicts with a model, from a form or from dropped files.
import { formOf, unlessDeleted } from "../core/api.js";
import { h } from "../core/dom.js";
import { dropzone } from "../core/dropzone.js";
import { counted, figure, moment } from "../core/format.js";
import { path } from "../core/routes.js";
import { card, emptyState, field, loading, warningNotices } from "../core/widgets.js";
import { oneAnswer } from "./answer.js";
import { manyAnswers } from "./answers.js";
import { latestAnswer } from "./latest.js";
import { rowFields } from "./row-form.js";
import { snippetCard } from "./snippets.js";

const REASONS_FOR_A_ROW = 8;
const CELLS_OF_A_ROW = 4; // that come back with each prediction of a file, to tell its rows apart
const MOST_FIELDS = 200;
const KINDS = {
  table: { title: "Drop a table", example: "rows.csv" },
  images: { title: "Drop images here", example: "image.jpg" },
  audio: { title: "Drop sounds here", example: "sound.wav" },
  files: { title: "Drop files here", example: "file" },
};

export function tryTab(api, id) {
  async function load() {
    const model = await api.get(path("models", id));
    const job = await unlessDeleted(api, "jobs", model.job).catch(() => null); // a token may only be for predicting
    const [dataset, insights] = await Promise.all([
      unlessDeleted(api, "datasets", job?.dataset),
      job && api.get(path("models", id, "insights")),
    ]);
    return bench(api, model, insights?.examples ?? {}, dataset?.format);
  }

  return { element: loading(load) };
}

function bench(api, model, examples, format) {
  const at = path("models", model.id, "predict");
  const isTable = model.kind === "table";
  const row = isTable && model.columns.length <= MOST_FIELDS && rowFields(model.columns, examples, format);
  const text = model.kind === "files" && h("textarea", { required: true });
  const hint = row ? "Fill in a row, or drop a table." : "Drop a file to see what the model makes of it.";
  const result = latestAnswer(emptyState("Nothing asked yet", hint));
  const [snippets, options] = [snippetCard(api, model), optionFields(model)];
  const ofRow = () => ({ ...(model.made && { explain: REASONS_FOR_A_ROW }), ...options.asked() });

  function predictRow() {
    result.show("Predicting…", async () => {
      const asked = ofRow();
      const { predictions, warnings = [] } = await api.post(at, { rows: [await row.read()], ...asked });
      return [warningNotices(warnings), oneAnswer(predictions[0], model, asked)];
    });
  }

  // One file that cannot be read gets the whole request refused, so the halves are then sent apart.
  async function answersFor(files, fields, stop) {
    try {
      return { warnings: [], ...(await api.upload(at, formOf({ file: files, ...fields }), { stop })) };
    } catch (error) {
      if (error.status !== 422 || isTable || stop.aborted) throw error;
      if (files.length === 1) return { predictions: [], warnings: [error.message] };
      const half = files.length >> 1;
      const [a, b] = [
        await answersFor(files.slice(0, half), fields, stop),
        await answersFor(files.slice(half), fields, stop),
      ];
      return { predictions: a.predictions.concat(b.predictions), warnings: a.warnings.concat(b.warnings) };
    }
  }

  function predictFiles(files) {
    const [asked, source] = [options.asked(), files.length > 1 ? counted(files.length, "file") : files[0].name];
    snippets.show({ files: files.map(({ name }) => name), asked });
    result.show(`Predicting for ${source}…`, async (stop) => {
      const fields = { ...asked, ...(isTable && { encoding: options.encoding.value, cells: CELLS_OF_A_ROW }) };
      const { predictions, warnings } = await answersFor(files, fields, stop);
      if (!predictions.length && !isTable) throw new Error([...new Set(warnings)].join(" "));
      const [only] = predictions.length === 1 ? predictions : [];
      const origin = { source, file: only && files.find(({ name }) => name === only.file) };
      return [
        warningNotices(warnings),
        only ? oneAnswer(only, model, asked, origin) : manyAnswers(predictions, model, asked, source),
      ];
    });
  }

  function onsubmit(event) {
    event.preventDefault();
    if (row) predictRow();
    else if (text) predictFiles([new File([text.value], "typed.txt")]);
  }

  async function showCall() {
    if (row) snippets.show({ row: await row.read().catch(() => ({})), asked: ofRow() });
    else snippets.show({ files: [KINDS[model.kind].example], asked: options.asked() });
  }

  function oninput() {
    result.outdate();
    showCall();
  }

  const form = h("form.stack", { oninput, onsubmit }, [
    row && row.element,
    text && field("Type a text", text),
    options.element,
    (row || text) && h("div", h("button.primary", "Predict")),
  ]);
  const zone = dropzone({
    title: KINDS[model.kind].title,
    hint: dropHint(model),
    multiple: !isTable,
    onFiles: predictFiles,
  });
  showCall();
  return h("div.cards", [
    card("Input", { hint: originOf(model) }, form, zone),
    card("Prediction", { name: "prediction" }, result.element),
    snippets.element,
  ]);
}

export function dropHint({ kind, columns }) {
  if (kind !== "table") return "One or several, or a zip of them";
  const namesFiles = columns.some((column) => column.kind === "image" || column.kind === "audio");
  return namesFiles ? "A zip of a table with the same columns, and the files that it names" : "With the same columns";
}

const originOf = ({ made }) =>
  made &&
  `The model is from ${moment(made.at)}, and learnt from ${made.data.name} (${counted(made.data.rows, "row")}).`;

// A model that lacks `made` is too old for reasons and intervals.
function optionFields({ kind, task, made, positive, threshold: own }) {
  const share = (placeholder, value) => h("input", { type: "number", min: 0, max: 1, step: "any", placeholder, value });
  const threshold = task === "binary" && share(own ? figure(own.probability) : "Its own");
  const interval = task === "regression" && made && share("None", 0.8);
  const explain =
    kind === "table" &&
    made &&
    h("input", { type: "number", min: 1, placeholder: `${REASONS_FOR_A_ROW} for a typed row` });
  const encoding = h("input", { placeholder: "Detect it", autocomplete: "off" });
  const element = h("div.fields.options", [
    threshold && field("Threshold", threshold, `Above this probability, it says “${positive}”`),
    interval && field("Interval", interval, "The share of true values that its range is to hold"),
    explain && field("Reasons", explain, "How many of the columns that weigh most"),
    kind === "table" && field("Encoding", encoding, "Of a dropped table, such as cp1250"),
  ]);
  const given = () => Object.entries({ threshold, interval, explain }).filter(([, input]) => input?.value);
  return {
    element,
    encoding,
    asked: () => Object.fromEntries(given().map(([key, input]) => [key, input.valueAsNumber])),
  };
}
