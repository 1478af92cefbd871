// The small parts that every view is made of.
import { fill, h } from "./dom.js";
import { capitalised, counted } from "./format.js";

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

// More than `mostOpen` are folded away.
export function warningNotices(warnings, mostOpen = 2) {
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
export function loading(load, element = h("div.stack")) {
  const again = h("button", { onclick: () => loading(load, element) }, "Try again");
  const failure = ({ status, message, isPassing }) =>
    status === 404 ? notFound(message) : notice("error", h("span", message), isPassing && again);
  load()
    .catch(failure)
    .then((content) => fill(element, content));
  return fill(element, spinner("Loading…"));
}

// Wraps what a button does: it ignores presses while at work, and puts a failure into `problems`.
export function attempt(problems, action) {
  let isBusy = false;
  return async (event) => {
    const control = event?.submitter ?? event?.currentTarget;
    event?.preventDefault();
    if (isBusy) return;
    isBusy = true;
    control?.setAttribute("aria-busy", "true");
    fill(problems);
    try {
      await action(event);
    } catch (error) {
      fill(problems, notice("error", error.message));
    } finally {
      isBusy = false;
      control?.removeAttribute("aria-busy");
    }
  };
}
