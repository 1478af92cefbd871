// One definition: its curves, its classes, where its time went, and its settings.
import { plot } from "../charts/plot.js";
import { outputCard } from "../code/output.js";
import { fill, h } from "../core/dom.js";
import { bytes, capitalised, count, duration, figure, roughly, spelled } from "../core/format.js";
import { metricInProse, metricName } from "../core/metrics.js";
import { href, path } from "../core/routes.js";
import { series } from "../core/theme.js";
import { oneAtATime, sleep } from "../core/waiting.js";
import { badge, bar, card, emptyState, facts, loading, table } from "../core/widgets.js";
import { classCard } from "../winner/classes.js";
import { debugPanel } from "./debug.js";
import { evaluationCard } from "./evaluations.js";

const REFRESH_MS = 2000;

export function definitionTab(api, standings, name) {
  const at = path("jobs", standings.job.id, "definitions", name);
  const [summary, figures] = [h("div.card"), h("div.cards")];
  const debug = api.isLive && standings.job.spec?.debug ? debugPanel(api, standings.job, name) : null;
  const progress = () => ["epoch", "status"].map((key) => standings.definitions.get(name)?.[key]).join();
  const output = outputCard(standings, name);
  let shownAt = null;

  async function load() {
    shownAt = progress();
    const [definition] = await Promise.all([api.get(at), debug?.load()]);
    fill(summary, summaryOf(definition, standings.job));
    fill(figures, figuresOf(definition, standings.job), evaluationCard([definition], standings.job));
    return [summary, debug?.fault, output.element, figures, debug?.cards, settingsOf(definition)];
  }

  const refresh = oneAtATime(async () => {
    await sleep(REFRESH_MS);
    if (progress() !== shownAt) await load().catch(() => (shownAt = null)); // the job's view tells of a lost server
  });

  const element = h("div.stack", [
    h("div.subject", h("a", { href: href("jobs", standings.job.id, "race") }, "← All definitions"), h("h2", name)),
    api.has(at) ? loading(load) : emptyState("Not in this report", "It has the details of the best definitions."),
  ]);

  function update() {
    output.update();
    if (api.isLive && progress() !== shownAt) refresh();
  }

  return { element, update };
}

function summaryOf(definition, job) {
  const { status, reason, curve, score, best_epoch, parent, forked_at } = definition;
  const mean = (key) => {
    const values = curve.map((epoch) => epoch[key]).filter((value) => value != null);
    return values.length ? values.reduce((a, b) => a + b) / values.length : null;
  };
  const [rowRate, byteRate] = [mean("rows_per_second"), mean("bytes_per_second")];
  const entries = [
    ["Status", badge(status)],
    definition.family && ["Family", definition.family],
    [`Best ${metricInProse(job.metric)}`, [figure(score), best_epoch && h("small", ` at epoch ${count(best_epoch)}`)]],
    ["Epochs", count(definition.epoch)],
    ["Time", duration(definition.seconds)],
    rowRate !== null && ["Rows a second", roughly(rowRate)],
    byteRate !== null && ["Read a second", bytes(byteRate)],
    parent && [
      `Forked at epoch ${forked_at} from`,
      h("a", { href: href("jobs", job.id, "definitions", parent) }, parent),
    ],
  ];
  return [facts(entries), reason && h(status === "failed" ? "p.mistaken" : "p.muted", `${capitalised(reason)}.`)];
}

function figuresOf({ curve, best_epoch, reason }, { metric, function: isOwnCode }) {
  if (!curve.length) return !reason && emptyState("No epoch has ended", "Its curves begin with the first.");
  const line = (name, index, valueOf) => ({
    name,
    colour: series(index),
    points: curve.map((epoch) => [epoch.epoch, valueOf(epoch)]).filter(([, value]) => value != null),
  });
  const chart = (title, ...lines) => {
    const drawn = lines.filter(({ points }) => points.length);
    return card(title, {}, plot({ label: `${title} by epoch`, x: { title: "Epoch", isWhole: true }, series: drawn }));
  };
  const scores = line("Validation", 0, (at) => at.validation?.[metric]);
  const best = {
    name: "Best epoch",
    colour: "ink",
    mark: "dots",
    points: scores.points.filter(([at]) => at === best_epoch),
  };
  if (isOwnCode) {
    const names = new Set([metric, ...curve.flatMap((at) => Object.keys(at.validation))]);
    const lineOf = (name) => line(null, 0, (at) => (Object.hasOwn(at.validation, name) ? at.validation[name] : null));
    return [
      [...names].map((name) => chart(metricName(name), lineOf(name), ...(name === metric ? [best] : []))),
      timeCard(curve),
    ];
  }
  const byClass = curve.find((at) => at.epoch === best_epoch && at.classes) ?? curve.findLast((at) => at.classes);
  return [
    chart(
      "Loss",
      line("Training", 1, (at) => at.train_loss),
      line("Validation", 0, (at) => at.validation_loss),
    ),
    chart(
      metricName(metric),
      line("Training", 1, (at) => at.train_score),
      scores,
      best,
    ),
    timeCard(curve),
    chart(
      "Rows a second",
      line(null, 2, (at) => at.rows_per_second),
    ),
    byClass && classCard(byClass.classes, { hint: `On the validation part, at epoch ${byClass.epoch}` }),
  ];
}

function timeCard(curve) {
  const spent = new Map();
  for (const { seconds } of curve) {
    for (const [phase, value] of Object.entries(seconds ?? {})) spent.set(phase, (spent.get(phase) ?? 0) + value);
  }
  const phases = [...spent].filter(([, seconds]) => seconds > 0);
  const most = Math.max(...spent.values()) || 1;
  const columns = [
    { title: "Phase", cell: ([phase]) => capitalised(phase) },
    { title: "", kind: "bar", cell: ([, seconds]) => bar(seconds / most) },
    { title: "An epoch", kind: "number", cell: ([, seconds]) => duration(seconds / curve.length) },
  ];
  return card("Where the time went", {}, table("Time by phase", columns, phases));
}

function settingsOf({ params, training, training_keys: obeyed, measures }) {
  if (obeyed) training = Object.fromEntries(obeyed.map((key) => [key, training[key]]));
  const entries = (settings) => Object.entries(settings).filter(([, value]) => value != null);
  const group = (title, settings) =>
    entries(settings).length > 0 && [
      h("h3", title),
      facts(
        entries(settings).map(([key, value]) => [key, spelled(value)]),
        "dl.settings",
      ),
    ];
  return card("Settings", {}, group("Parameters", params), group("Training", training), group("Measures", measures));
}
