// The server's messages name the flags of the commands. Here they name the page's own controls.

const CONTROLS = new Map(
  Object.entries({
    channels: "Colours",
    drop: "Use",
    encoding: "Encoding",
    ensemble: "Ensemble",
    family: "Families",
    folds: "Folds",
    group: "Split",
    "image-size": "Image size",
    kind: "Kind",
    label: "Label",
    metric: "Metric",
    "no-test": "Test part: None",
    "order-by": "Split",
    positive: "Positive class",
    "read-as": "Read as",
    task: "Task",
    test: "Test part: My own file",
    threshold: "Threshold",
    time: "Time budget",
    weight: "Row weights",
  }),
);

const ACTIONS = new Map(
  Object.entries({
    drop: (column) => `untick “${column}” under Columns`,
    kind: (pair) => `set the kind of “${pair.replace(/=(\w+)$/, "” to $1")}`,
    group: (column) => `set Split to “Whole groups of ${column}”`,
    "order-by": (column) => `set Split to “The latest by ${column}”`,
    channels: (n) => `set Colours to ${n === "1" ? "grey" : "colour"}`,
    task: (task) => `set Task to ${task}`,
    "read-as": (kind) => `set “Read as” to ${kind}`,
  }),
);

const USERS_TEXT = String.raw`"(?:[^"\\]|\\.)*"`;
const SHELL_WORD = String.raw`(?:'[^']*'|"'")+|\S+?(?=[.,]?(?:\s|$))`;
const FLAG = new RegExp(String.raw`${USERS_TEXT}|([Pp])ass --([a-z-]+) (${SHELL_WORD})|(?<= )--([a-z][a-z-]+)`, "g");

let hasControls = true;

// A report has no controls, and its reader has the commands.
export const keepFlags = () => (hasControls = false);

export function inPageWords(message) {
  if (!hasControls) return message;
  return message.replace(FLAG, (whole, initial, given, value, bare) => {
    if (ACTIONS.has(given)) {
      const action = ACTIONS.get(given)(value.replace(/'([^']*)'|"(')"/g, "$1$2"));
      return initial === "P" ? action[0].toUpperCase() + action.slice(1) : action;
    }
    if (CONTROLS.has(given)) return `${initial === "P" ? "Use" : "use"} “${CONTROLS.get(given)}” ${value}`;
    return CONTROLS.has(bare) ? `“${CONTROLS.get(bare)}”` : whole;
  });
}
