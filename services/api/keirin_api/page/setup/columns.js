// A table's columns: their first cells, their kinds, and which are used.
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { badge, brief, card, menu, table } from "../core/widgets.js";
import { labelOf } from "./reading.js";

const KINDS = ["numeric", "categorical", "boolean", "date", "duration", "text", "image", "audio", "identifier"];
const ORDERED_KINDS = ["numeric", "boolean", "duration"];
const DIRECTIONS = [
  ["", "Is free"],
  ["increasing", "Never falls"],
  ["decreasing", "Never rises"],
];
const LONGEST_SAMPLE = 28;

// Ticks and directions wait in the `draft`, since reading a large table again takes long.
export function columnCard(dataset, draft, reread) {
  const { columns, options } = dataset.preview;
  const found = new Map(dataset.columns?.map((column) => [column.name, column]));
  const label = labelOf(dataset);
  const rows = columns.map((one) => ({
    ...one,
    role: one.name === label ? "label" : "feature",
    ...found.get(one.name),
  }));
  const setKind = (name, kind) => reread({ kinds: { ...options.kinds, [name]: kind } });

  function kindMenu({ name, kind, role }) {
    if (role === "label") return h("span.muted", kind);
    const given = Object.hasOwn(options.kinds, name) ? options.kinds[name] : "";
    const choices = [
      ["", given || !kind ? "Detect it" : kind],
      ...KINDS.filter((one) => given || one !== kind).map((one) => [one, one]),
    ];
    const onchange = ({ target }) => setKind(name, target.value);
    return menu(choices, given, { name: `kind of ${name}`, "aria-label": `Kind of ${name}`, onchange });
  }

  function directionMenu({ name, kind, role }) {
    if (role !== "feature" || !ORDERED_KINDS.includes(kind)) return null;
    const onchange = ({ target }) => draft.directions.set(name, target.value) && draft.save();
    return menu(DIRECTIONS, draft.directions.get(name), { "aria-label": `As ${name} rises, the prediction`, onchange });
  }

  function use({ name, role, cells }) {
    if (!["feature", "dropped", "ignored"].includes(role)) return badge(role);

    function onchange({ target }) {
      draft.dropped[target.checked ? "delete" : "add"](name);
      draft.save();
      if (role === "ignored") setKind(name, cells.some(isNaN) ? "categorical" : "numeric");
      else if (dataset.status === "failed") reread({});
    }

    const checked = role !== "ignored" && !draft.dropped.has(name);
    return h("input", { type: "checkbox", checked, name: `use ${name}`, "aria-label": `Use ${name}`, onchange });
  }

  const hasDirections = ["binary", "regression"].includes(dataset.task);
  const shown = [
    { title: "Column", kind: "name", cell: ({ name }) => name },
    { title: "Use", cell: use },
    { title: "Kind", cell: kindMenu },
    { title: "First cells", cell: samples },
    found.size > 0 && { title: "Missing", kind: "number", cell: ({ missing }) => count(missing || null) },
    hasDirections && { title: "As it rises, the prediction", cell: directionMenu },
  ];
  const hint = "Untick what will not be known when you predict.";
  return card("Columns", { hint, name: "columns" }, table("Columns", shown.filter(Boolean), rows));
}

function samples({ cells, pictures = [] }) {
  const sample = (cell, i) =>
    pictures[i] ? h("img", { src: pictures[i], alt: cell, title: cell }) : brief(cell, LONGEST_SAMPLE);
  return h("div.samples", cells.map(sample));
}
