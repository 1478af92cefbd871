// A race of a user's own code: which parameters mattered, and each one against the score.
import { extent, padded } from "../charts/axes.js";
import { legend, plot } from "../charts/plot.js";
import { fill, h } from "../core/dom.js";
import { counted, figure, shortened, spelled } from "../core/format.js";
import { metricInProse } from "../core/metrics.js";
import { href, path } from "../core/routes.js";
import { oneAtATime, sleep } from "../core/waiting.js";
import { bar, card, emptyState, loading, table } from "../core/widgets.js";

const REFRESH_MS = 2000;
const MOST_CHARTS = 30;
const MOST_NAMED_VALUES = 12;
const LOG_FROM = 20; // the ratio of the highest value to the lowest
const LOG_FROM_IF_DRAWN_SO = 5;
const KINDS = [
  { name: "stopped early", colour: "faded" },
  { name: "trained on", colour: "series-1" },
  { name: "the best", colour: "series-2" },
];

export function parametersTab(api, standings) {
  const element = h("div.stack");
  const progress = () => `${standings.job.epochs_trained} ${standings.job.status} ${standings.nListed}`;
  let shownAt = null;

  async function load() {
    shownAt = progress();
    const { items } = await api.get(path("jobs", standings.job.id, "importance"));
    const ranked = standings.ranked().filter(({ rank, params }) => rank && params);
    const names = new Set([...items.map(({ name }) => name), ...ranked.flatMap(({ params }) => Object.keys(params))]);
    const varied = [...names].filter((name) => new Set(ranked.map(({ params }) => spelled(params[name]))).size > 1);
    if (!varied.length)
      return emptyState("Nothing to compare", "It takes two definitions that differ and have a score.");
    const charts = varied.slice(0, MOST_CHARTS).map((name) => scatterCard(standings.job, ranked, name));
    return [h("div.cards", items.length > 0 && importanceCard(items, ranked.length), charts)];
  }

  const refresh = oneAtATime(async () => {
    await sleep(REFRESH_MS);
    // The job's view tells of a lost server.
    if (progress() !== shownAt)
      await load().then(
        (content) => fill(element, content),
        () => (shownAt = null),
      );
  });

  return { element: loading(load, element), update: () => api.isLive && progress() !== shownAt && refresh() };
}

function importanceCard(items, nRanked) {
  const columns = [
    { title: "Parameter", kind: "name", cell: ({ name }) => name },
    { title: "", kind: "bar", cell: ({ importance }) => bar(importance) },
    { title: "Explains", kind: "number", cell: ({ importance }) => `${Math.round(100 * importance)}%` },
  ];
  const hint = `How much of the order of ${counted(nRanked, "definition")} each parameter explains`;
  return card("What mattered", { hint, name: "importance" }, table("Importance of parameters", columns, items));
}

function scatterCard(job, ranked, name) {
  const present = ranked.filter(({ params }) => Object.hasOwn(params, name));
  const values = present.map(({ params }) => params[name]);
  const { place, axis } = axisOf(values, job.spec.search?.space?.[name]);
  const kindOf = ({ rank, status }) => (rank === 1 ? 2 : status === "pruned" || status === "cancelled" ? 0 : 1);
  const series = KINDS.map(({ colour }, kind) => ({
    colour,
    mark: "dots",
    points: present.filter((one) => kindOf(one) === kind).map((one) => [place(one.params[name]), one.score, one]),
  }));
  const describe = ([, score, one]) => ({
    title: one.name,
    lines: [
      `${name} ${shortened(spelled(one.params[name]), 60)}`,
      `${figure(score)} after ${counted(one.epoch, "epoch")}`,
    ],
    href: href("jobs", job.id, "definitions", one.name),
  });
  const metric = metricInProse(job.metric);
  const [x, y] = [{ title: axis.isLog ? `${name} (log scale)` : name, ...axis }, { title: `Best ${metric}` }];
  const chart = plot({ label: `${name} against ${metric}`, x, y, series, describe });
  return card(name, { name: "parameter" }, chart, legend(KINDS.filter((_, kind) => series[kind].points.length)));
}

// Many numbers stand on a scale, and anything else side by side. `range` is what the space says of them, if anything.
function axisOf(values, range) {
  const areNumbers = values.every((value) => typeof value === "number");
  const distinct = [...new Set((areNumbers ? values.toSorted((a, b) => a - b) : values).map(spelled))];
  if (areNumbers && distinct.length > MOST_NAMED_VALUES / 2) {
    const [low, high] = extent(values);
    const isLog = low > 0 && high > (range?.log ? LOG_FROM_IF_DRAWN_SO : LOG_FROM) * low;
    return { place: Number, axis: { isLog, domain: isLog ? [low / 1.3, high * 1.3] : padded([low, high]) } };
  }
  if (!areNumbers) distinct.sort();
  const format = (at) => shortened(distinct[at] ?? "", Math.max(Math.floor(48 / distinct.length), 4));
  const ticks = distinct.length <= MOST_NAMED_VALUES ? distinct.map((_, at) => at) : null;
  const axis = { domain: [-0.5, distinct.length - 0.5], isWhole: true, format, values: ticks };
  return { place: (value) => distinct.indexOf(spelled(value)), axis };
}
