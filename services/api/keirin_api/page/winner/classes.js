// Figures by class, and which classes are taken for which.
import { h } from "../core/dom.js";
import { count, figure, shortened } from "../core/format.js";
import { card, scroller, table } from "../core/widgets.js";

export function classCard(classes, options) {
  const measures = { precision: "Precision", recall: "Recall", f1: "F1", loss: "Loss" };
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
  const heading = (scope) => (name) => h("th", { scope, title: name }, h("span", shortened(name, 40)));
  const row = (name, i) => {
    const total = counts[i].reduce((a, b) => a + b, 0) || 1;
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
  const matrix = scroller("Counts", [
    h("table.confusion", { "--n": names.length, "data-crowded": isCrowded, "data-large": names.length > 5 }, [
      h("thead", h("tr", h("td"), names.map(heading("col")))),
      h("tbody", names.map(row)),
    ]),
  ]);
  const hint = "Rows are the truth, and columns the prediction";
  return card("Confusion matrix", { hint, name: names.length > 12 ? "wide" : null }, matrix);
}
