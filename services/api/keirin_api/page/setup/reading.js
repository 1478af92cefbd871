// The choices that change how a dataset is read and split. They work on one that was refused, too.
import { h } from "../core/dom.js";
import { field, menu } from "../core/widgets.js";

const ARCHIVE = /\.(zip|tar|tgz|tar\.\w+)$/i;
const IN_TIME = ["date", "numeric", "identifier"];
const TASKS = [
  ["", "Detect it"],
  ["classification", "Classification: one class a row"],
  ["multilabel", "Multilabel: several labels a row"],
  ["regression", "Regression: a quantity"],
];
const FILE_KINDS = [
  ["images", "Images"],
  ["audio", "Audio"],
  ["text", "Text"],
  ["files", "Files, as raw bytes"],
];

export const labelOf = ({ label, preview }) => label ?? preview.options.label ?? preview.columns.at(-1).name;

// `reread` takes the fields that change, and `recode` an encoding.
export function readingControls(dataset, { reread, recode, wasOpen }) {
  const { columns, options } = dataset.preview;
  const isArchive = !columns && (dataset.status === "ready" || ARCHIVE.test(dataset.name));
  const choice = (name, choices, chosen, changesOf = (value) => ({ [name]: value })) =>
    menu(choices, chosen, { name, onchange: ({ target }) => reread(changesOf(target.value)) });
  const typed = (name, value, placeholder, onChange = (text) => text && reread({ [name]: text })) =>
    h("input", { name, value, placeholder, autocomplete: "off", onchange: ({ target }) => onChange(target.value) });

  const hint = "Such as cp1250, if letters come out wrong";
  const encoding = field(
    "Encoding",
    typed("encoding", options.encoding, dataset.format?.encoding ?? "Detect it", recode),
    hint,
  );
  if (!columns && !isArchive) return h("div.fields", encoding);
  const [usual, rare] = columns ? tableFields(dataset, choice) : fileFields(dataset, choice, typed, reread);
  const nFolds = String(options.folds ?? dataset.parts?.folds ?? 1);
  const counts = [...new Set(["1", "3", "5", "10", nFolds])].map((n) => [n, n]);
  const folds = field(
    "Folds",
    choice("folds", counts, nFolds),
    "How many times it trains, each time validating on other rows",
  );
  return [
    h("div.fields.wide", usual, testField(dataset.preview, reread)),
    h(
      "details.more",
      { open: wasOpen || (!columns && dataset.status === "failed") },
      h("summary", "More"),
      h("div.fields.wide", rare, folds, columns && encoding),
    ),
  ];
}

function tableFields(dataset, choice) {
  const { columns, options } = dataset.preview;
  const label = labelOf(dataset);
  const kinds = new Map(dataset.columns?.map(({ name, kind }) => [name, kind]));
  const others = columns.map(({ name }) => name).filter((name) => name !== label);
  const where = (key, isFit) =>
    others.filter((name) => !kinds.size || isFit.includes(kinds.get(name)) || name === options[key]);
  const splits = [
    ["", "At random"],
    ...where("order_by", IN_TIME).map((name) => [`order_by=${name}`, `The latest by ${name}`]),
    ...others.map((name) => [`group=${name}`, `Whole groups of ${name}`]),
  ];
  const split = ["group", "order_by"].flatMap((key) =>
    options[key] ? `${key}=${dataset[key] ?? options[key]}` : [],
  )[0];
  const splitBy = (value) => ({
    group: "",
    order_by: "",
    ...(value && Object.fromEntries([value.split(/=(.*)/s, 2)])),
  });
  const given = dataset.task ?? options.task ?? "";
  const task = ["binary", "multiclass"].includes(given) ? "classification" : given;
  const guess = !options.label && h("span.caution", "A guess: it is the last column. Check it.");
  const weights = [["", "None"], ...where("weight", ["numeric"]).map((name) => [name, name])];
  return [
    [
      field(
        "Label",
        choice(
          "label",
          columns.map(({ name }) => [name, name]),
          label,
        ),
        guess || "The column to predict",
      ),
      field(
        "Task",
        choice("task", TASKS, task, (value) => (value ? { task: value } : { label })),
        "What kind of answer it gives",
      ),
      field("Split", choice("split", splits, split, splitBy), "Which rows are held back to score the models"),
    ],
    field(
      "Row weights",
      choice("weight", weights, dataset.weight ?? options.weight),
      "The column that says how much a row counts",
    ),
  ];
}

function fileFields({ kind, format, preview: { options } }, choice, typed, reread) {
  const readAs = format?.text ? "text" : (kind ?? options.read_as);
  const colours = [
    ["3", "Colour"],
    ["1", "Grey"],
  ];
  const ofTable = "If a table in the archive names its files";
  const size = format?.width ? `${format.width}x${format.height}` : "Their own";
  return [
    [
      field(
        "Read as",
        choice("read_as", [...(readAs ? [] : [["", "Detect it"]]), ...FILE_KINDS], readAs),
        "Each folder is a class",
      ),
      (readAs ?? "images") === "images" && [
        field(
          "Image size",
          typed("image_size", options.image_size?.join("x"), size),
          "Such as 64 or 64x48. Smaller is quicker",
        ),
        field("Colours", choice("channels", colours, String(format?.channels ?? options.channels))),
      ],
    ],
    !options.read_as && [
      field(
        "Label",
        typed("label", options.label, "folder", (text) => reread({ label: text || "folder" })),
        ofTable,
      ),
      field(
        "Column to untick",
        typed("drop", options.drop[0], "None", (drop) => reread({ drop })),
        ofTable,
      ),
    ],
  ];
}

function testField({ test, options, columns }, reread) {
  const input = h("input", {
    type: "file",
    hidden: true,
    "aria-label": "Test file",
    onchange: () => reread({ test: input.files[0] }),
  });
  const choices = [
    ["fifth", !columns ? "Its test folder, or a fifth" : "A fifth of the rows"],
    ...(test ? [["kept", test]] : []),
    ["own", "My own file…"],
    ["none", "None"],
  ];
  const chosen = test ? "kept" : options.no_test ? "none" : "fifth";

  function onchange({ target }) {
    if (target.value === "none") reread({ no_test: true });
    else if (target.value === "fifth")
      reread(...(test ? [{ no_test: true }] : []), { no_test: false }); // the first lets the file go
    else input.click();
    target.value = chosen;
  }

  return [
    field("Test part", menu(choices, chosen, { name: "test", onchange }), "Kept out of the race, to score its winner"),
    input,
  ];
}
