// A field for each column that a model reads.
import { h, setText } from "../core/dom.js";
import { field } from "../core/widgets.js";
import { isInDoubt, readNumber } from "./numbers.js";

const FILE_TYPES = { image: "image/*", audio: "audio/*" };

// `read` resolves to the row, as the API takes it.
export function rowFields(columns, examples, format) {
  const known = new Map(Object.entries(examples));
  const make = (column, i) =>
    FILE_TYPES[column.kind]
      ? fileField(column)
      : textField(column, known.get(column.name) ?? [], format, `values-${i}`);
  const fields = columns.map(make);
  const cellOf = async ({ name }, i) => [name, await fields[i].read()];
  return {
    element: h(
      "div.fields",
      fields.map(({ element }) => element),
    ),
    read: async () => Object.fromEntries(await Promise.all(columns.map(cellOf))),
  };
}

function textField({ name, kind }, values, format, id) {
  const list = kind === "categorical" || kind === "boolean" ? id : null;
  const attributes = { list, placeholder: "missing", autocomplete: "off", "aria-label": name, oninput: explain };
  const [input, reading] = [h(kind === "text" ? "textarea" : "input", attributes), h("span", { role: "status" })];
  const number = () => (kind === "numeric" ? readNumber(input.value, name, format) : null);

  function explain() {
    const isWorthSaying = kind === "numeric" && isInDoubt(input.value);
    setText(reading, isWorthSaying ? `Read as ${number() ?? "in the training file"}` : "");
  }

  input.value = values[0] ?? "";
  explain();
  const suggestions =
    list &&
    h(
      "datalist",
      { id },
      values.map((value) => h("option", { value })),
    );
  return { element: [field(name, input, reading), suggestions], read: () => number() ?? (input.value || null) };
}

function fileField({ name, kind }) {
  const input = h("input", { type: "file", accept: FILE_TYPES[kind] });
  const read = () =>
    new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve(reader.result);
      reader.onerror = () => reject(new Error(`The file for “${name}” has changed or moved. Choose it again.`));
      reader.readAsDataURL(input.files[0]);
    });
  return { element: field(name, input), read: () => (input.files.length ? read() : null) };
}
