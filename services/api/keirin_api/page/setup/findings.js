// What was found in a dataset: its parts, its classes, some of its files, and those that were left out.
import { h } from "../core/dom.js";
import { capitalised, count, counted } from "../core/format.js";
import { bar, brief, card, facts, table } from "../core/widgets.js";

const MOST_CLASSES = 200;
const SEPARATORS = { ",": "Comma", ";": "Semicolon", "\t": "Tab", " ": "Space" };

export function findingCards(dataset) {
  const { task, classes, skipped, duplicates, preview } = dataset;
  const sets = [{ title: "Files", kind: "name", cell: (names) => names.join(", ") }];
  return [
    preview.files?.length > 0 && fileCard(preview.files),
    Object.keys(classes).length > 0 && classCard(task === "multilabel" ? "Labels" : "Classes", Object.entries(classes)),
    skipped.length > 0 && skippedCard(dataset),
    duplicates.length > 0 && card("Identical files", {}, table("Identical files", sets, duplicates)),
  ];
}

export function partFacts({ kind, format, task, parts, unlabelled }) {
  const hasFolds = parts?.folds > 1;
  const entries = [
    kind === "table" && ["Format", format.type.toUpperCase()],
    format.separator && ["Separator", SEPARATORS[format.separator] ?? format.separator],
    format.decimal === "," && ["Decimal mark", "Comma"],
    format.encoding && ["Encoding", format.encoding.toUpperCase()],
    format.width && ["Read at", `${format.width} × ${format.height}, ${format.channels === 1 ? "grey" : "colour"}`],
    format.rate && ["Read at", `${count(format.rate)} Hz`],
    ["Task", capitalised(task)],
    hasFolds && ["Train and validation", count(parts.validation)],
    parts && !hasFolds && ["Train", count(parts.train)],
    parts && !hasFolds && ["Validation", count(parts.validation)],
    parts && ["Test", count(parts.test)],
    unlabelled > 0 && ["Unlabelled", count(unlabelled)],
  ];
  const words = hasFolds
    ? `Each model learns ${parts.folds} times, from about ${count(parts.train)} of those, and is validated on the rest, so none is lost.`
    : "Models learn from the train part, and the validation part picks the winner.";
  return [facts(entries), parts && h("p.muted", words)];
}

function fileCard(files) {
  const thumbnail = ({ picture, file, label }) =>
    h("figure", h("img", { src: picture, alt: file, title: file }), h("figcaption", h("div", { title: label }, label)));
  const columns = [
    { title: "Class", kind: "name", cell: ({ label }) => label },
    { title: "File", kind: "name", cell: ({ file }) => file },
    files[0].text != null && { title: "It begins", cell: ({ text }) => brief(text) },
  ];
  const content = files[0].picture
    ? h("div.gallery.small", files.map(thumbnail))
    : table("Some files", columns.filter(Boolean), files);
  return card("Some of them", { hint: "As the models get them" }, content);
}

function classCard(title, classes) {
  const largest = classes.toSorted((a, b) => b[1] - a[1]).slice(0, MOST_CLASSES);
  const columns = [
    { title: "Name", kind: "name", cell: ([name]) => name },
    { title: "", kind: "bar", cell: ([, n]) => bar(n / largest[0][1]) },
    { title: "Count", kind: "number", cell: ([, n]) => count(n) },
  ];
  const hint = classes.length > MOST_CLASSES ? `The largest ${MOST_CLASSES} of ${count(classes.length)}` : null;
  return card(title, { hint }, table(title, columns, largest));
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
