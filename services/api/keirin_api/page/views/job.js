// A job: its heading, and under it one tab at a time.
import { unlessDeleted } from "../core/api.js";
import { fill, h, refilling } from "../core/dom.js";
import { href, path } from "../core/routes.js";
import { card, emptyState, loading, notice } from "../core/widgets.js";
import { parametersTab } from "../code/parameters.js";
import { resultTab } from "../code/result.js";
import { partList } from "../lists/jobs.js";
import { definitionTab } from "../race/definition.js";
import { follow } from "../race/following.js";
import { Standings, withTrueStatus } from "../race/standings.js";
import { raceTab } from "../race/tab.js";
import { winnerTab } from "../winner/tab.js";
import { jobHeading } from "./job-heading.js";

const BEFORE_A_WINNER = ["race", "parameters"];
const TITLES = { race: "Race", parameters: "Parameters", winner: "Winner", try: "Try it", compare: "Compare" };
const RENDER_MS = 100; // events may come by the thousand, and the browser shares its machine with the training

// `modelTabs` take the winner's model. `omissions` are sentences on what a report leaves out.
export function jobView(api, id, { modelTabs = {}, firstTab = "race", omissions = [] }) {
  const standings = new Standings();
  const [nav, panel] = [h("nav.tabs", { "aria-label": "Job" }), h("div.panel", { tabindex: -1 })];
  const ofModels = { race: raceOrParts, winner: winnerTab, ...modelTabs };
  const ofCode = { race: raceOrParts, parameters: parametersTab, winner: resultTab };
  const makers = () => (standings.job.function ? ofCode : ofModels);
  const made = new Map();
  let [route, heading, shown, isOwed] = [[], null, null, false];

  const showTabs = refilling(nav, (names, hasParts) => {
    const titleOf = (name) => (hasParts && name === "race" ? "Parts" : TITLES[name]);
    return names.map((name) => h("a", { href: href("jobs", id, name), "data-tab": name }, titleOf(name)));
  });

  function raceOrParts() {
    if (!standings.job.children.length) return raceTab(standings);
    const parts = h("div");
    const showParts = refilling(parts, partList);
    const hint = "Each stage, label or dataset races as a job of its own.";
    return { element: card("Parts", { hint }, parts), update: () => showParts({ parts: standings.job.parts }) };
  }

  function make(tab) {
    const { model, function: isOwnCode } = standings.job;
    if (tab === "race" || isOwnCode) return makers()[tab](api, standings);
    if (!model) return { element: emptyState("The winner's model is deleted", "The race is still here.") };
    return makers()[tab](api, tab in modelTabs ? model : standings);
  }

  function tabAt([asked = firstTab, name], available) {
    if (asked === "definitions" && name) {
      return shown?.name === name ? shown : { tab: "race", name, ...definitionTab(api, standings, name) };
    }
    const tab = available.includes(asked) ? asked : "race";
    if (!made.has(tab)) made.set(tab, { tab, ...make(tab) });
    return made.get(tab);
  }

  function render() {
    isOwed = false;
    if (!heading || api.signal.aborted) return;
    const { winner, children, status } = standings.job;
    heading.update();
    if (status === "deleted") return [nav, panel].forEach((part) => part.remove());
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
    shown.update?.();
  }

  function renderSoon() {
    if (!isOwed) setTimeout(render, RENDER_MS);
    isOwed = true;
  }

  function onError(error) {
    if (error.status === 404) standings.job = { ...standings.job, status: "deleted", seconds_left: null };
    heading.onError(error);
    render();
  }

  async function load() {
    const job = (standings.job = withTrueStatus(await api.get(path("jobs", id))));
    standings.dataset = await unlessDeleted(api, "datasets", job.dataset);
    for (let part = job; api.isLive && part.parent; standings.wholes.push(part)) {
      part = await api.get(path("jobs", part.parent));
    }
    heading = jobHeading(api, standings, { onChange: () => refresh() });
    const refresh = await follow(api, standings, { onChange: renderSoon, onConnection: heading.onConnection, onError });
    render();
    return [heading.element, omissions.length > 0 && notice("info", omissions.join(" ")), nav, panel];
  }

  function open(rest) {
    route = rest;
    render();
  }

  return { element: loading(load), open };
}
