// The rows, pictures or files on which the model was most wrong.
import { h } from "../core/dom.js";
import { figure } from "../core/format.js";
import { brief, card, table } from "../core/widgets.js";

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
  const [{ cells, file, truth, probability }] = mistakes;
  const isRegression = typeof truth === "number";
  const kind = isRegression ? "number" : "wrapped";
  const spelled = isRegression ? figure : (label) => label || "No label";
  const columns = [
    { title: "Truth", kind, cell: (row) => spelled(row.truth) },
    { title: "Prediction", kind, cell: (row) => h("span.mistaken", spelled(row.prediction)) },
    probability !== null && { title: "Its probability", kind: "number", cell: (row) => figure(row.probability) },
    file !== null && { title: "File", cell: (row) => brief(row.file) },
    ...Object.keys(cells ?? {}).map((name) => ({ title: brief(name), cell: (row) => brief(row.cells[name]) })),
  ];
  return table("Worst mistakes", columns.filter(Boolean), mistakes);
}
