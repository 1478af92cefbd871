// The calls that make a prediction. They read the token from the environment, so that they are safe to share.
import { fill, h } from "../core/dom.js";
import { path } from "../core/routes.js";
import { card, segments } from "../core/widgets.js";

const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const forPython = (value) => (value === null ? "None" : JSON.stringify(value)); // Python reads JSON's strings
const pairs = (asked) => Object.entries(asked).map(([key, value]) => `${key}=${value}`);

// A file in a cell would fill the screen.
const inBrief = (row) =>
  Object.entries(row).map(([name, cell]) => [
    name,
    typeof cell === "string" ? cell.replace(/^(data:[^,]*;base64,).+/, "$1…") : cell,
  ]);

// An input is a `row` or the names of `files`, and the numbers that are `asked` with it.
const LANGUAGES = {
  curl(api, model, { row, files, asked }) {
    const part = (file) => `-F ${forShell(`file=@"${file.replace(/["\\]/g, "\\$&")}"`)}`;
    const json = () => JSON.stringify({ rows: [Object.fromEntries(inBrief(row))], ...asked });
    const body = row
      ? ['-H "Content-Type: application/json"', `-d ${forShell(json())}`]
      : [...files.map(part), ...pairs(asked).map((pair) => `-F ${pair}`)];
    const url = forShell(api.url(path("models", model.id, "predict")));
    return [`curl -sS ${url}`, '-H "Authorization: Bearer $KEIRIN_TOKEN"', ...body].join(" \\\n  ");
  },
  Python(api, model, { row, files, asked }) {
    const cells = inBrief(row ?? {}).map(([name, value]) => `    ${forPython(name)}: ${forPython(value)},`);
    const data = row ? "[row]" : forPython(files.length > 1 ? files : files[0]);
    return [
      "import keirin",
      "",
      `client = keirin.Client(${forPython(api.url("").replace(/\/v1\/$/, ""))})  # reads KEIRIN_TOKEN`,
      ...(row ? ["row = {", ...cells, "}"] : []),
      `print(client.predict(${[forPython(model.id), data, ...pairs(asked)].join(", ")}))`,
    ].join("\n");
  },
  "The download"(_api, { id }, { files = ["rows.csv"], asked }) {
    const [zip, flags] = [`${id}.zip`, Object.entries(asked).map(([key, value]) => ` --${key} ${value}`)];
    return [
      "# The downloaded model needs no server. Predict for a file, or a folder of them:",
      `keirin predict ${zip} ${files.length > 1 ? "FOLDER" : forShell(files[0])}${flags.join("")} --out predictions.csv`,
      "# Or serve it over HTTP:",
      `keirin serve ${zip}`,
      "# Or export it, for ONNX Runtime or MLflow:",
      `keirin export ${zip} --onnx model.onnx`,
      `keirin export ${zip} --mlflow mlflow-model`,
    ].join("\n");
  },
};

export function snippetCard(api, model) {
  const code = h("code");
  const copyButton = h("button", { onclick: copy, "aria-live": "polite" }, "Copy");
  const names = Object.keys(LANGUAGES);
  let [language, input] = [names[0], null];

  function show(given = input) {
    input = given;
    fill(code, LANGUAGES[language](api, model, input));
    fill(copyButton, "Copy");
  }

  function choose(name) {
    language = name;
    show();
  }

  async function copy() {
    try {
      await navigator.clipboard.writeText(code.textContent);
      fill(copyButton, "Copied");
    } catch {
      getSelection().selectAllChildren(code); // over plain HTTP, only loopback has a clipboard
      fill(copyButton, document.execCommand("copy") ? "Copied" : "Selected");
    }
  }

  const tools = h(
    "div.tools",
    segments(
      "Language",
      names.map((name) => [name, name]),
      choose,
    ),
    copyButton,
  );
  return { show, element: card("Use it", { tools, name: "wide" }, h("pre", code)) };
}
