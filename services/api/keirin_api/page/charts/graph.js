// A net as a list of its layers, with an arc wherever one takes input from further up than the layer before.
import { h, svg } from "../core/dom.js";
import { count } from "../core/format.js";
import { table } from "../core/widgets.js";

const ROW = 34;
const TRUNK = 46;

export function graph(nodes, faultyLayer) {
  const rowOf = new Map(nodes.map(({ name }, i) => [name, i]));
  const middle = (row) => (row + 0.5) * ROW;
  const edge = (from, to) => {
    const bend = to - from > 1 ? TRUNK - Math.min(12 + 5 * (to - from), 56) : TRUNK;
    const [top, bottom] = [middle(from), middle(to)];
    return svg("path", { d: `M${TRUNK} ${top}C${bend} ${top} ${bend} ${bottom} ${TRUNK} ${bottom}` });
  };
  const node = ({ name, parameters }, i) => {
    const kind = name === faultyLayer ? "faulty" : parameters ? "learning" : null;
    return svg("circle", { class: kind, cx: TRUNK, cy: middle(i), r: 4.5 });
  };
  const edges = nodes.map(({ inputs }, i) =>
    inputs.filter((name) => rowOf.has(name)).map((n) => edge(rowOf.get(n), i)),
  );
  const layer = ({ name, inputs }) => [
    h("code", { title: inputs.length ? `From ${inputs.join(", ")}` : null }, name),
    name === faultyLayer && h("span.badge", { "data-status": "failed" }, "Fault"),
  ];
  const columns = [
    { title: "Layer", cell: layer },
    { title: "Kind", cell: ({ kind }) => kind },
    { title: "Output", kind: "number", cell: ({ shape }) => shape.join(" × ") },
    { title: "Parameters", kind: "number", cell: ({ parameters }) => count(parameters || null) },
  ];
  const element = table("Layers", columns, nodes);
  element.classList.add("graph");
  element.style.setProperty("--row", `${ROW}px`);
  element.append(
    svg("svg", { width: TRUNK + 8, height: nodes.length * ROW, "aria-hidden": "true" }, edges, nodes.map(node)),
  );
  return element;
}
