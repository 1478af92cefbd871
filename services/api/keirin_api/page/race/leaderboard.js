// A sortable table of definitions. Only the rows in sight are in the document.
import { arrange, fill, h, setText } from "../core/dom.js";
import { capitalised, count, figure, spelled } from "../core/format.js";
import { metricName } from "../core/metrics.js";
import { href } from "../core/routes.js";

const HEAD_HEIGHT = 30;
const ROW_HEIGHT = 48;
const ROWS_IN_SIGHT = 9;
const SPARE_ROWS = 3;

const alphabet = new Intl.Collator("en", { numeric: true });
const spent = (seconds) => (seconds < 100 ? `${seconds.toFixed(1)} s` : `${count(seconds / 60)} min`);
const settingsOf = ({ params, training }) => Object.entries({ ...params, ...training });
const inBrief = (value) => (typeof value === "number" && value % 1 ? Number(value.toPrecision(3)) : spelled(value));

// For each family, the settings in which its definitions differ.
function variedSettings(definitions) {
  const differing = (alike) => {
    const byName = Map.groupBy(alike.flatMap(settingsOf), ([name]) => name);
    const varies = (pairs) => pairs.some(([, value]) => spelled(value) !== spelled(pairs[0][1]));
    return new Set([...byName.keys()].filter((name) => varies(byName.get(name))));
  };
  return new Map([...Map.groupBy(definitions, ({ family }) => family)].map(([key, alike]) => [key, differing(alike)]));
}

// Only its settings tell one definition of a search or of a user's own code from another, so they come first.
function noteOn(definition, varied) {
  const { family, status, reason, generation } = definition;
  if (status === "failed" || (family && !generation)) return reason ?? family ?? "";
  const settings = settingsOf(definition).filter(([name]) => varied.get(family)?.has(name));
  const listed = settings.map(([name, value]) => `${name} ${inBrief(value)}`).join(", ");
  return [listed || family, reason].filter(Boolean).join(" · ");
}

const COLUMNS = [
  { key: "rank", title: "#", kind: "rank" },
  { key: "name", title: "Definition", kind: "name" },
  { key: "status", title: "Status", kind: "status" },
  { key: "score", title: "Score", kind: "number" },
  { key: "epoch", title: "Epochs", kind: "number optional", isDescending: true },
  { key: "seconds", title: "Time", kind: "number optional", isDescending: true },
];

export function leaderboard(standings, { onHover }) {
  const headings = COLUMNS.map((column) =>
    h("th", { class: column.kind, scope: "col" }, h("button", { onclick: () => sortBy(column) }, column.title)),
  );
  const above = h("tr.spacer", { "aria-hidden": "true" });
  const body = h("tbody", { onkeydown: step, onpointerleave: () => onHover(null), onfocusout: () => onHover(null) });
  const grid = h("table", { "aria-label": "Leaderboard" }, h("thead", h("tr", { "aria-rowindex": 1 }, headings)), body);
  const sizes = {
    "--head": `${HEAD_HEIGHT}px`,
    "--row": `${ROW_HEIGHT}px`,
    "--height": `${ROWS_IN_SIGHT * ROW_HEIGHT + 8}px`,
  };
  const track = h("div", grid); // as high as all rows would be
  const element = h("div.leaderboard", { ...sizes, onscroll: scroll }, track);
  let [ranked, sorted, rows] = [[], [], new Map()];
  let [order, offset, current, highlighted] = [{ key: "rank", isDescending: false }, 0, null, null];
  let [varied, nCompared] = [new Map(), 0];

  function sortBy({ key, isDescending = key === "score" && standings.job.maximize }) {
    order = { key, isDescending: key === order.key ? !order.isDescending : isDescending };
    element.scrollTop = offset = 0;
    update(ranked);
  }

  function update(definitions) {
    ranked = definitions;
    if (nCompared !== standings.nListed) [varied, nCompared] = [variedSettings(ranked), standings.nListed];
    sorted = ranked.toSorted((a, b) => compare(a[order.key], b[order.key], order.isDescending));
    COLUMNS.forEach(({ key }, i) => {
      headings[i].ariaSort = key === order.key ? (order.isDescending ? "descending" : "ascending") : null;
      if (key === "score") setText(headings[i].firstChild, metricName(standings.job.metric));
    });
    grid.ariaRowCount = sorted.length + 1;
    track.style.minHeight = `${HEAD_HEIGHT + sorted.length * ROW_HEIGHT}px`;
    render();
  }

  function scroll() {
    offset = element.scrollTop;
    render();
  }

  function render() {
    const top = Math.floor(offset / ROW_HEIGHT);
    const first = Math.max(top - SPARE_ROWS, 0);
    const shown = sorted.slice(first, top + ROWS_IN_SIGHT + SPARE_ROWS);
    const stop = shown.some(({ name }) => name === current) ? current : sorted[top]?.name;
    rows = new Map(shown.map(({ name }) => [name, rows.get(name) ?? row(name)]));
    shown.forEach((definition, i) => rows.get(definition.name).update(definition, first + i, definition.name === stop));
    above.style.height = `${first * ROW_HEIGHT}px`;
    const hadFocus = body.contains(document.activeElement);
    arrange(body, [above, ...[...rows.values()].map((one) => one.element)]);
    if (hadFocus) rows.get(stop).link.focus({ preventScroll: true }); // its row may have been ranked out of sight
  }

  function row(name) {
    const link = h("a", { href: href("jobs", standings.job.id, "definitions", name), title: name }, name);
    const [mark, note, badge] = [h("span.swatch"), h("small"), h("span.badge")];
    const cells = COLUMNS.map(({ kind }) => h("td", { class: kind }));
    const [rank, title, status, score, epoch, seconds] = cells;
    fill(title, h("div", mark, link), note);
    fill(status, badge);
    const onclick = ({ target }) => target !== link && getSelection().isCollapsed && link.click();
    const line = h("tr", { onpointerenter: () => onHover(name), onfocusin: focus, onclick }, cells);

    function focus() {
      current = name;
      onHover(name);
    }

    function updateRow(definition, index, isTabStop) {
      line.ariaRowIndex = index + 2;
      line.dataset.status = badge.dataset.status = definition.status;
      line.classList.toggle("highlighted", name === highlighted);
      link.tabIndex = isTabStop ? 0 : -1;
      mark.style.setProperty("--colour", `var(--${standings.colourOf(definition)})`);
      note.title = noteOn(definition, varied);
      setText(note, note.title);
      setText(rank, count(definition.rank));
      setText(badge, capitalised(definition.status));
      setText(score, figure(definition.score));
      setText(epoch, count(definition.epoch));
      setText(seconds, spent(definition.seconds));
    }

    return { element: line, link, update: updateRow };
  }

  // The table is one stop for Tab. Within it, the arrows and their like move.
  function step(event) {
    const far = sorted.length;
    const by = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: far, Home: -far }[event.key];
    if (by === undefined) return;
    event.preventDefault();
    const index = Math.min(Math.max(sorted.findIndex(({ name }) => name === current) + by, 0), far - 1);
    const room = element.clientHeight - HEAD_HEIGHT;
    element.scrollTop = Math.min(Math.max(offset, (index + 1) * ROW_HEIGHT - room), index * ROW_HEIGHT);
    current = sorted[index].name;
    scroll();
    rows.get(current).link.focus({ preventScroll: true });
  }

  function highlight(name) {
    rows.get(highlighted)?.element.classList.remove("highlighted");
    rows.get((highlighted = name))?.element.classList.add("highlighted");
  }

  new ResizeObserver(() => (element.scrollTop = offset)).observe(element); // leaving the document resets it
  return { element, update, highlight };
}

// Gaps come last, whichever the direction.
function compare(a, b, isDescending) {
  if (a == null || b == null) return (a == null) - (b == null);
  return (typeof a === "string" ? alphabet.compare(a, b) : a - b) * (isDescending ? -1 : 1);
}
