// A job: its heading, and under it one tab at a time.
import { fill, h, refilling } from "../core/dom.js";
import { href, path } from "../core/routes.js";
import { card, loading, notice } from "../core/widgets.js";
import { parametersTab } from "../code/parameters.js";
import { resultTab } from "../code/result.js";
import { definitionTab } from "../race/definition.js";
import { follow } from "../race/following.js";
import { Standings } from "../race/standings.js";
import { raceTab } from "../race/tab.js";
import { winnerTab } from "../winner/tab.js";
import { jobHeading } from "./job-heading.js";
import { datasetName, jobList } from "./job-list.js";

const BEFORE_A_WINNER = ["race", "parameters"];
const RENDER_MS = 100; // events may come by the thousand, and the browser shares its machine with the training

// Without a `tryTab`, the model cannot be tried. `omissions` are sentences on what a report leaves out.
export function jobView(api, id, { tryTab, firstTab = "race", omissions = [] }) {
  const standings = new Standings();
  const [nav, panel] = [h("nav.tabs", { "aria-label": "Job" }), h("div.panel", { tabindex: -1 })];
  const ofModels = { race: raceOrParts, winner: winnerTab, ...(tryTab && { try: tryTab }) };
  const ofCode = { race: raceOrParts, parameters: parametersTab, winner: resultTab };
  const makers = () => (standings.job.function ? ofCode : ofModels);
  const made = new Map();
  let [route, heading, shown, isOwed] = [[], null, null, false];

  const showTabs = refilling(nav, (names, hasParts) => {
    const titles = { race: hasParts ? "Parts" : "Race", parameters: "Parameters", winner: "Winner", try: "Try it" };
    return names.map((name) => h("a", { href: href("jobs", id, name), "data-tab": name }, titles[name]));
  });

  function raceOrParts() {
    const { children } = standings.job;
    if (!children.length) return raceTab(standings);
    const loadChildren = () => Promise.all(children.map((child) => api.get(path("jobs", child))));
    const hint = "Each stage, label or dataset races as a job of its own.";
    return {
      element: card("Parts", { hint }, jobList(api, { load: loadChildren, titleOf: (i) => `Part ${i + 1}` }).element),
    };
  }

  function tabAt([asked = firstTab, name], available) {
    if (asked === "definitions" && name) {
      return shown?.name === name ? shown : { tab: "race", name, ...definitionTab(api, standings, name) };
    }
    const tab = available.includes(asked) ? asked : "race";
    if (!made.has(tab)) made.set(tab, { tab, ...makers()[tab](api, standings) });
    return made.get(tab);
  }

  function render() {
    isOwed = false;
    if (!heading || api.signal.aborted) return;
    const { winner, children } = standings.job;
    const available = Object.keys(makers()).filter((tab) => winner || BEFORE_A_WINNER.includes(tab));
    const next = tabAt(route, available);
    showTabs(available, children.length > 0);
    nav.hidden = available.length === 1;
    for (const link of nav.children) link.ariaCurrent = link.dataset.tab === next.tab ? "page" : null;
    if (next !== shown) {
      const hadFocus = panel.contains(document.activeElement);
      shown = next;
      fill(panel, shown.element);
      if (hadFocus) panel.focus({ preventScroll: true });
      if (panel.getBoundingClientRect().top < 0) scrollTo(0, 0);
    }
    heading.update();
    shown.update?.();
  }

  function renderSoon() {
    if (!isOwed) setTimeout(render, RENDER_MS);
    isOwed = true;
  }

  async function load() {
    standings.job = await api.get(path("jobs", id));
    const title = standings.job.function ?? (await datasetName(api, standings.job));
    heading = jobHeading(api, standings, { title, onChange: () => refresh() });
    const { onConnection, onError } = heading;
    const refresh = await follow(api, standings, { onChange: renderSoon, onConnection, onError });
    render();
    return [heading.element, omissions.length > 0 && notice("info", omissions.join(" ")), nav, panel];
  }

  function open(rest) {
    route = rest;
    render();
  }

  return { element: loading(load), open };
}
