// The small parts that every view is made of.
import { fill, h } from "./dom.js";
import { NONE, capitalised, counted, shortened } from "./format.js";
import { inPageWords } from "./messages.js";
import { sleep } from "./waiting.js";

const LONGEST_CELL = 60;
const RETRY_MS = 2000;

let nGroups = 0;

export function card(title, { hint, tools, name } = {}, ...content) {
  return h("section.card", { "aria-label": title, "data-card": name }, [
    h("header", h("div", h("h2", title), hint && h("p.muted", hint)), tools),
    content,
  ]);
}

export const badge = (status) => h("span.badge", { "data-status": status }, capitalised(status));
export const swatch = (colour) => h("span.swatch", { "--colour": `var(--${colour})` });
export const spinner = (text) => h("p.waiting", { role: "status" }, text);
export const bar = (share, colour = "accent") => h("span.bar", { "--share": share, "--colour": `var(--${colour})` });
export const emptyState = (title, ...content) =>
  h(
    "div.empty",
    h("h2", title),
    content.map((part) => h("p", part)),
  );

export const notFound = (message) => emptyState("Not found", message, h("a", { href: "#/" }, "See your jobs"));

// `tone` is info, good, warning or error.
export function notice(tone, ...content) {
  return h("div.notice", { "data-tone": tone, role: tone === "error" ? "alert" : null }, content);
}

// One about a server that is out of reach says so once the server is back.
export function errorNotice(error, ...more) {
  const text = h("span", inPageWords(error.message));
  const element = notice("error", text, more);

  async function watch() {
    do await sleep(RETRY_MS);
    while (element.isConnected && !(await fetch("healthz", { cache: "no-store" }).catch(() => null))?.ok);
    element.dataset.tone = "info";
    fill(text, "The server could not be reached, and is back. Try again.");
  }

  if (error.status === 0) watch();
  return element;
}

// More than `mostOpen` are folded away.
export function warningNotices(given, mostOpen = 2) {
  const warnings = given.map(inPageWords);
  if (warnings.length <= mostOpen) {
    const notices = warnings.map((warning) => notice("warning", warning));
    return warnings.length > 0 && h("div.stack.tight", notices);
  }
  const items = warnings.map((warning) => h("li", warning));
  return notice("warning", h("details", h("summary", counted(warnings.length, "warning")), h("ul", items)));
}

// Each entry is a name and a value, or false.
export function facts(entries, selector = "dl.facts") {
  return h(
    selector,
    entries.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

// Each column has a `title`, a `cell` that makes its content of a row, and maybe a `kind`: number, name or bar.
export function table(label, columns, rows) {
  const cells = (row) =>
    columns.map(({ cell, kind }, i) => h(i ? "td" : "th", { class: kind, scope: i ? null : "row" }, cell(row)));
  return scroller(label, [
    h("table", [
      h(
        "thead",
        h(
          "tr",
          columns.map(({ title, kind }) => h("th", { class: kind, scope: "col" }, title)),
        ),
      ),
      h(
        "tbody",
        rows.map((row) => h("tr", cells(row))),
      ),
    ]),
  ]);
}

// A user's text in a table, which shows in full when it is pointed at.
export function brief(text, most = LONGEST_CELL) {
  if (!text) return h("span.muted", NONE);
  return h("span", { title: text.length > most ? text : null }, shortened(text, most));
}

// `options` are pairs of a value and its text.
export function menu(options, chosen, attributes = {}) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", attributes, options.map(option));
}

export const scroller = (label, content) => h("div.scroller", { role: "group", "aria-label": label }, content);

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

export function checkbox(label, hint, attributes) {
  return h("label.check", h("input", { type: "checkbox", ...attributes }), h("span", label, h("small", hint)));
}

// A row of radio buttons. `options` are pairs of a value and its text, and the first is chosen.
export function segments(label, options, onChange) {
  const name = `segments-${nGroups++}`;
  const radio = (value, i) => h("input", { type: "radio", name, checked: i === 0, onchange: () => onChange(value) });
  const labels = options.map(([value, text], i) => h("label", radio(value, i), h("span", text)));
  return h("div.segments", { role: "radiogroup", "aria-label": label }, labels);
}

// Shows a spinner, and then what `load` gives, or its error with a way to try again.
export function loading(load, element = h("div.stack"), text = "Loading…") {
  const again = h("button", { onclick: () => loading(load, element, text) }, "Try again");
  const failure = (error) =>
    error.status === 404 ? notFound(error.message) : errorNotice(error, error.isPassing && again);
  load()
    .catch(failure)
    .then((content) => fill(element, content));
  return fill(element, spinner(text));
}

// Wraps what a button does. It ignores a double click's second half and presses while at work, and puts a failure
// into `problems`.
export function attempt(problems, action) {
  let isBusy = false;
  return async (event) => {
    const control = event?.submitter ?? event?.currentTarget;
    event?.preventDefault();
    if (isBusy || event?.detail > 1) return;
    isBusy = true;
    control?.setAttribute("aria-busy", "true");
    fill(problems);
    try {
      await action(event);
    } catch (error) {
      fill(problems, errorNotice(error));
    } finally {
      isBusy = false;
      control?.removeAttribute("aria-busy");
    }
  };
}
