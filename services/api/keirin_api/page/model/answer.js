// One prediction, with its probabilities, its interval and its reasons.
import { h } from "../core/dom.js";
import { figure } from "../core/format.js";
import { bar, table } from "../core/widgets.js";

const MOST_CLASSES = 6;

export const span = ({ lower, upper }) => `${figure(lower)} to ${figure(upper)}`;
export const coverage = ({ interval }) => `${Number((100 * interval).toPrecision(6))}% interval`;

function labelsOf(prediction, { task, separator }) {
  if (task !== "multilabel") return [prediction];
  return separator === "[]" ? JSON.parse(prediction) : prediction.split(separator).filter(Boolean);
}

export function spelledOut(prediction, model) {
  return model.task === "regression" ? figure(prediction) : labelsOf(prediction, model).join(", ") || "No label";
}

export function oneAnswer(answer, model, asked, { source, file } = {}) {
  const { prediction, probabilities } = answer;
  const chosen = labelsOf(prediction, model);
  const likeliest = Object.entries(probabilities ?? {}).sort((a, b) => b[1] - a[1]);
  const columns = [
    { title: model.thresholds ? "Label" : "Class", kind: "name", cell: ([name]) => name },
    { title: "", kind: "bar", cell: ([name, share]) => bar(share, chosen.includes(name) ? "accent" : "faded") },
    { title: "Probability", kind: "number", cell: ([, share]) => share.toFixed(4) },
    model.thresholds && { title: "Said above", kind: "number", cell: ([name]) => model.thresholds[name].toFixed(2) },
  ];
  const shown = likeliest.filter(([name], place) => place < MOST_CLASSES || chosen.includes(name));
  const explained = model.positive ?? (model.task === "multilabel" ? likeliest[0][0] : prediction);
  const title = h(
    "div",
    h("p.muted", answer.file ?? source ?? model.label),
    h("strong", spelledOut(prediction, model)),
  );
  return [
    h("div.answer", model.kind === "images" && file && previewOf(file), title),
    answer.lower != null && h("p.muted", `${coverage(asked)}: ${span(answer)}`),
    ruleOf(model, asked, likeliest[0]?.[0] === prediction),
    probabilities && table("Probabilities", columns.filter(Boolean), shown),
    answer.reasons && reasonsTable(answer, probabilities ? `probability of “${explained}”` : "prediction"),
  ];
}

function ruleOf({ task, threshold: own, positive }, asked, isLikeliest) {
  const threshold = asked.threshold ?? own?.probability;
  if (threshold != null) return h("p.muted", `It says “${positive}” above a probability of ${figure(threshold)}.`);
  if (isLikeliest || task === "regression" || task === "multilabel") return null;
  return h(
    "p.muted",
    "This is not the likeliest class. The model favours some classes, since that scored better by its metric.",
  );
}

function previewOf(file) {
  if (!/^image\/(png|jpeg|gif|webp|bmp)$/.test(file.type)) return null;
  const src = URL.createObjectURL(file);
  return h("img", { src, alt: "", onload: () => URL.revokeObjectURL(src) });
}

function reasonsTable({ base, reasons }, what) {
  const largest = Math.abs(reasons[0].effect) || 1;
  const signed = (effect) => (effect > 0 ? "+" : "") + figure(effect, { beside: largest });
  const columns = [
    { title: "Reason", kind: "name", cell: ({ column }) => column },
    { title: "", kind: "bar", cell: ({ effect }) => bar(Math.abs(effect) / largest, effect > 0 ? "accent" : "faded") },
    { title: "Effect", kind: "number", cell: ({ effect }) => signed(effect) },
  ];
  return [h("p.muted", `What moves the ${what} from its usual ${figure(base)}`), table("Reasons", columns, reasons)];
}
