// A list of jobs, datasets or models, which can be searched and keeps itself up to date.
import { arrange, h, refilling } from "../core/dom.js";
import { oneAtATime, repeat } from "../core/waiting.js";
import { emptyState, notice, spinner } from "../core/widgets.js";

const POLL_MS = 2000;
const PAGE = 20;
const LONGEST_PAGE = 1000;

// `rowOf` gets a record and a function that reads the list again. `filters` are controls named as the API's are.
export function listing(api, collection, { rowOf, empty, filters = [], always = {}, onLoad }) {
  const [list, state] = [h("ul.records"), h("div", spinner("Loading…"))];
  const search = h("input", { type: "search", name: "q", placeholder: "Search", "aria-label": "Search" });
  const controls = h("div.filters", { oninput: () => refresh() }, search, filters);
  const more = h("button", { hidden: true, onclick: showMore }, "Show more");
  const showState = refilling(state, (problem, isEmpty, isNarrowed) =>
    problem ? notice("error", problem) : isEmpty && (isNarrowed ? emptyState("Nothing matches") : empty),
  );
  let [limit, rows] = [PAGE, new Map()];

  function row() {
    const element = h("li");
    return { element, show: refilling(element, (record) => rowOf(record, refresh)) };
  }

  async function load(query) {
    const items = [];
    for (let next; next !== null && items.length < limit;) {
      const paging = { limit: Math.min(limit - items.length, LONGEST_PAGE), ...(next && { cursor: next }) };
      const page = await api.get(`${collection}?${new URLSearchParams({ ...always, ...query, ...paging })}`);
      items.push(...page.items);
      more.hidden = (next = page.next) === null;
    }
    return items;
  }

  const refresh = oneAtATime(async () => {
    const given = [...controls.children].map(({ name, value }) => [name, value.trim()]).filter(([, value]) => value);
    try {
      const [records] = await Promise.all([load(Object.fromEntries(given)), onLoad?.()]);
      rows = new Map(records.map(({ id }) => [id, rows.get(id) ?? row()]));
      for (const record of records) rows.get(record.id).show(record);
      arrange(
        list,
        [...rows.values()].map(({ element }) => element),
      );
      showState(null, records.length === 0, given.length > 0);
    } catch (error) {
      showState(error.message);
    }
  });

  function showMore() {
    limit *= 2;
    refresh();
  }

  repeat(api, POLL_MS, refresh);
  return { element: h("div.stack.tight", controls, state, list, h("div", more)), refresh };
}

export const cell = (selector, main, note) => h(selector, h("div", main), h("small", note));

// Each of the `actions` is a button's text and what it does.
export function record(link, cells, title, actions = {}) {
  const button = ([text, onclick]) => onclick && h("button.quiet", { onclick, "aria-label": `${text} ${title}` }, text);
  return h("div.record", h("a", { href: link }, cells), h("div.actions", Object.entries(actions).map(button)));
}
