// Figures by class, and which classes are taken for which.
import { h } from "../core/dom.js";
import { count, figure, percent, shortened } from "../core/format.js";
import { card, scroller, table } from "../core/widgets.js";

const MOST_IN_A_MATRIX = 12;
const MOST_MIX_UPS = 30;

export function classCard(classes, options) {
  const measures = { precision: "Precision", recall: "Recall", f1: "F1", loss: "Loss" };
  if (classes[0]?.threshold != null) measures.threshold = "Threshold";
  const columns = [
    { title: "Class", kind: "name", cell: ({ name }) => name },
    { title: "Rows", kind: "number", cell: ({ rows }) => count(rows) },
    ...Object.entries(measures).map(([key, title]) => ({
      title,
      kind: "number",
      cell: (row) => figure(row[key], { beside: 1 }),
    })),
  ];
  return card("By class", options, table("Figures by class", columns, classes));
}

export function confusionCard({ classes, has_others, counts }) {
  const names = has_others ? [...classes, "all others"] : classes;
  const matrix = matrixOf(names, counts);
  const hint = "Rows are the truth, and columns the prediction";
  if (names.length <= MOST_IN_A_MATRIX) return card("Confusion matrix", { hint }, matrix);
  const among = has_others && `Among the ${classes.length} commonest classes`;
  const folded = h("details", h("summary", "The confusion matrix"), h("p.muted", hint), matrix);
  return card("Commonest mix-ups", { hint: among, name: "wide" }, mixUps(classes, counts), folded);
}

const sum = (counts) => counts.reduce((a, b) => a + b, 0);

function mixUps(names, counts) {
  const pairs = counts.flatMap((row, i) => row.map((n, j) => ({ i, j, n, share: n / sum(row) })));
  const wrong = pairs
    .filter(({ i, j, n }) => i !== j && n > 0 && Math.max(i, j) < names.length)
    .sort((a, b) => b.n - a.n);
  const columns = [
    { title: "Truth", kind: "name", cell: ({ i }) => names[i] },
    { title: "Taken for", kind: "name", cell: ({ j }) => names[j] },
    { title: "Rows", kind: "number", cell: ({ n }) => count(n) },
    { title: "Of the class", kind: "number", cell: ({ share }) => percent(share) },
  ];
  return table("Commonest mix-ups", columns, wrong.slice(0, MOST_MIX_UPS));
}

function matrixOf(names, counts) {
  const heading = (scope) => (name) => h("th", { scope, title: name }, h("span", shortened(name, 40)));
  const row = (name, i) => {
    const total = sum(counts[i]) || 1;
    const cell = (n, j) =>
      h(
        "td",
        {
          class: [i === j ? "right" : "wrong", n === 0 ? "zero" : n / total > 0.65 ? "strong" : ""].join(" "),
          title: `${name} taken for ${names[j]}: ${count(n)}`,
          "--share": n / total,
        },
        count(n),
      );
    return h("tr", heading("row")(name), counts[i].map(cell));
  };
  const isCrowded = names.length > 5 && names.some((name) => name.length > 3);
  return scroller("Counts", [
    h("table.confusion", { "--n": names.length, "data-crowded": isCrowded, "data-large": names.length > 5 }, [
      h("thead", h("tr", h("td"), names.map(heading("col")))),
      h("tbody", names.map(row)),
    ]),
  ]);
}
