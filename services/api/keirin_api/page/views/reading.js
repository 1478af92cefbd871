// What a dataset's record says of how it was read.
import { h } from "../core/dom.js";
import { capitalised, count, counted } from "../core/format.js";
import { bar, card, facts, notice, table } from "../core/widgets.js";

const MOST_CLASSES = 200;
const ORDERED_KINDS = ["numeric", "boolean", "duration"];
const DIRECTIONS = { "": "Is free", increasing: "Never falls", decreasing: "Never rises" };
const SEPARATORS = { ",": "Comma", ";": "Semicolon", "\t": "Tab", " ": "Space" };

// The checkboxes of the columns change `dropped`, and their menus `directions`.
export function readingOf(dataset, dropped, directions) {
  const { warnings, classes, columns, skipped, duplicates } = dataset;
  return [
    warnings.map((warning) => notice("warning", warning)),
    card("How it was read", {}, facts(factsOf(dataset))),
    Object.keys(classes).length > 0 && classCard(Object.entries(classes)),
    dataset.kind === "table" && columnCard(columns, dropped, dataset.task === "multiclass" ? null : directions),
    skipped.length > 0 && skippedCard(dataset),
    duplicates.length > 0 &&
      card("Identical files", {}, [
        table("Identical files", [{ title: "Files", kind: "name", cell: (names) => names.join(", ") }], duplicates),
      ]),
  ];
}

function factsOf({ kind, format, task, parts, unlabelled }) {
  return [
    ["Format", kind === "table" ? format.type.toUpperCase() : capitalised(kind)],
    format.separator && ["Separator", SEPARATORS[format.separator] ?? format.separator],
    format.encoding && ["Encoding", format.encoding.toUpperCase()],
    format.width && ["Read at", `${format.width} × ${format.height}, ${format.channels === 1 ? "grey" : "colour"}`],
    ["Task", capitalised(task)],
    parts && ["Train", count(parts.train)],
    parts && ["Validation", parts.folds > 1 ? `${parts.folds} folds` : count(parts.validation)],
    parts && ["Test", count(parts.test)],
    unlabelled > 0 && ["Unlabelled", count(unlabelled)],
  ];
}

function classCard(classes) {
  const largest = classes.toSorted((a, b) => b[1] - a[1]).slice(0, MOST_CLASSES);
  const columns = [
    { title: "Class", kind: "name", cell: ([name]) => name },
    { title: "", kind: "bar", cell: ([, n]) => bar(n / largest[0][1]) },
    { title: "Count", kind: "number", cell: ([, n]) => count(n) },
  ];
  const hint = classes.length > MOST_CLASSES ? `The largest ${MOST_CLASSES} of ${count(classes.length)}` : null;
  return card("Classes", { hint }, table("Classes", columns, largest));
}

function directionMenu({ name, kind, role }, directions) {
  if (role !== "feature" || !ORDERED_KINDS.includes(kind)) return null;
  const options = Object.entries(DIRECTIONS).map(([value, text]) => h("option", { value }, text));
  const onchange = () => directions.set(name, menu.value);
  const menu = h("select", { "aria-label": `As ${name} rises, the prediction`, onchange }, options);
  menu.value = directions.get(name) ?? "";
  return menu;
}

function columnCard(columns, dropped, directions) {
  const use = ({ name, role }) => {
    if (role !== "feature" && role !== "dropped") return h("span.badge", { "data-status": role }, capitalised(role));
    const onchange = ({ target }) => (target.checked ? dropped.delete(name) : dropped.add(name));
    return h("input", { type: "checkbox", checked: !dropped.has(name), "aria-label": `Use ${name}`, onchange });
  };
  const shown = [
    { title: "Column", kind: "name", cell: ({ name }) => name },
    { title: "Kind", cell: ({ kind }) => h("span.muted", kind) },
    { title: "Missing", kind: "number", cell: ({ missing }) => count(missing || null) },
    directions && { title: "As it rises, the prediction", cell: (column) => directionMenu(column, directions) },
    { title: "Use", kind: "number", cell: use },
  ];
  const hint = "Untick what will not be known when you predict.";
  return card("Columns", { hint, name: "columns" }, table("Columns", shown.filter(Boolean), columns));
}

function skippedCard({ skipped, format }) {
  const columns = [
    { title: "File", kind: "name", cell: ({ file }) => file },
    { title: "Reason", kind: "name", cell: ({ reason }) => reason },
  ];
  const total = format.skipped ?? skipped.length;
  const hint = total > skipped.length ? `The first ${count(skipped.length)} of ${counted(total, "file")}` : null;
  return card("Skipped files", { hint }, table("Skipped files", columns, skipped));
}
