// The rows, pictures or files on which the model was most wrong.
import { h } from "../core/dom.js";
import { NONE, figure, shortened } from "../core/format.js";
import { card, table } from "../core/widgets.js";

const LONGEST_CELL = 60;

export function mistakesCard(mistakes, part) {
  const hint = `The worst on the ${part} part. Some may be wrong labels.`;
  return card("Worst mistakes", { hint }, mistakes[0].picture ? gallery(mistakes) : listing(mistakes));
}

function gallery(mistakes) {
  const picture = ({ picture: src, file, truth, prediction, probability }) =>
    h("figure", [
      h("img", { src, alt: file ?? "", title: file }),
      h("figcaption", [
        h("div", { title: truth }, h("span.muted", "Is "), truth),
        h("div", { title: prediction }, h("span.muted", "Said "), h("span.mistaken", prediction)),
        h("small", `Probability ${figure(probability)}`),
        h("small", { title: file }, file),
      ]),
    ]);
  return h("div.gallery", mistakes.map(picture));
}

function listing(mistakes) {
  const [{ cells, file, probability }] = mistakes;
  const isRegression = probability === null;
  const kind = isRegression ? "number" : null;
  const spelled = isRegression ? figure : text;
  const columns = [
    { title: "Truth", kind, cell: (row) => spelled(row.truth) },
    { title: "Prediction", kind, cell: (row) => h("span.mistaken", spelled(row.prediction)) },
    !isRegression && { title: "Its probability", kind: "number", cell: (row) => figure(row.probability) },
    file !== null && { title: "File", cell: (row) => text(row.file) },
    ...Object.keys(cells ?? {}).map((name) => ({ title: text(name), cell: (row) => text(row.cells[name]) })),
  ];
  return table("Worst mistakes", columns.filter(Boolean), mistakes);
}

function text(value) {
  if (value == null) return h("span.muted", NONE);
  return h("span", { title: value.length > LONGEST_CELL ? value : null }, shortened(value, LONGEST_CELL));
}
