// Many predictions: a page at a time, and all of them as a file to save.
import { fill, h } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { saveCsv } from "../core/saving.js";
import { brief, table } from "../core/widgets.js";
import { coverage, span, spelledOut } from "./answer.js";

const PAGE = 100;

export function manyAnswers(predictions, model, asked, source) {
  const [first = {}] = predictions;
  const inputs = Object.keys(first.cells ?? {});
  const columns = [
    { title: first.file ? "File" : "Row", kind: first.file && "name", cell: ({ file, row }) => file ?? count(row) },
    { title: "Prediction", cell: ({ prediction }) => h("strong", brief(spelledOut(prediction, model))) },
    first.lower != null && { title: coverage(asked), kind: "number", cell: span },
    first.probabilities &&
      model.task !== "multilabel" && {
        title: "Its probability",
        kind: "number",
        cell: ({ prediction, probabilities }) => probabilities[prediction].toFixed(4),
      },
    first.reasons && { title: "Reasons", cell: ({ reasons }) => brief(reasons.map(({ column }) => column).join(", ")) },
    ...inputs.map((name) => ({ title: brief(name), cell: ({ cells }) => brief(cells[name]) })),
  ];
  const nPages = Math.ceil(predictions.length / PAGE);
  const [rows, page] = [h("div"), h("input", { type: "number", min: 1, max: nPages, value: 1, oninput: show })];

  function show() {
    const start = (Math.min(Math.max(Math.floor(page.value), 1), nPages) - 1) * PAGE;
    const shown = predictions.slice(start, start + PAGE).map((answer, i) => ({ ...answer, row: start + i + 1 }));
    fill(rows, table("Predictions", columns.filter(Boolean), shown));
  }

  const save = () => saveCsv(`${source.replace(/\.[^.]*$/, "")}-predictions.csv`, asRows(predictions, model, inputs));
  show();
  return [
    h(
      "div.heading",
      h("p", `${counted(predictions.length, "prediction")} for ${source}`),
      h("button", { onclick: save }, "Save as CSV"),
    ),
    rows,
    nPages > 1 && h("label.pager", "Page", page, `of ${count(nPages)}`),
  ];
}

// The columns are those that `keirin predict` writes.
function asRows(predictions, { classes }, inputs) {
  const [{ file, lower, reasons = [] } = {}] = predictions;
  const columns = [
    ...(file ? [["file", (one) => one.file]] : inputs.map((name) => [name, (one) => one.cells[name]])),
    ["prediction", (one) => one.prediction],
    ...classes.map((name) => [`probability_${name}`, (one) => one.probabilities[name]]),
    ...(lower == null ? [] : ["lower", "upper"].map((end) => [end, (one) => one[end]])),
    ...reasons.flatMap((_, i) => [
      [`reason_${i + 1}`, (one) => one.reasons[i].column],
      [`effect_${i + 1}`, (one) => one.reasons[i].effect],
    ]),
  ];
  return [columns.map(([title]) => title), ...predictions.map((one) => columns.map(([, cell]) => cell(one)))];
}
