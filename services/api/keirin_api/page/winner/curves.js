// The winner's charts: ROC, calibration, residuals and the Pareto front.
import { extent, padded } from "../charts/axes.js";
import { plot } from "../charts/plot.js";
import { h } from "../core/dom.js";
import { bytes, capitalised, count, counted, figure, roughly } from "../core/format.js";
import { metricInProse, metricName } from "../core/metrics.js";
import { href } from "../core/routes.js";
import { series } from "../core/theme.js";
import { card, table } from "../core/widgets.js";

const HEIGHT = 300;
const MOST_ROC_CURVES = 6;
const UNIT = [0, 1];
const SPELLED = { size: bytes, latency: (ms) => `${figure(ms)} ms` };

const diagonal = (ends) => ({ mark: "guide", colour: "muted", points: ends.map((end) => [end, end]) });
const chartCard = (label, hint, chart, ...more) =>
  card(label, { hint }, plot({ label, height: HEIGHT, ...chart }), more);

export function rocCard(curves) {
  const areMany = curves.length > MOST_ROC_CURVES;
  const shown = areMany ? curves.toSorted((a, b) => a.auc - b.auc).slice(0, MOST_ROC_CURVES) : curves;
  const lines = shown.map(({ name, auc, points }, i) => ({ name, note: figure(auc), colour: series(i), points }));
  const each = areMany
    ? `The ${MOST_ROC_CURVES} hardest of the ${curves.length} commonest classes, each`
    : "Each class";
  const subject = curves.length > 1 ? `${each} against the rest` : "The positive class";
  return chartCard("ROC", `${subject}, with its AUC. The nearer the top left corner, the better.`, {
    x: { title: "False positive rate", domain: UNIT },
    y: { title: "True positive rate", domain: UNIT },
    series: [diagonal(UNIT), ...lines],
    describe: ([x, y], { name }) => ({ title: name, lines: [`${figure(y)} true, ${figure(x)} false positives`] }),
  });
}

export function calibrationCard({ of, bins }) {
  const points = bins.map(({ predicted, observed, rows }) => [predicted, observed, rows]);
  const subject = of === null ? "the likeliest class" : `“${of}”`;
  return chartCard("Calibration", `Of ${subject}. On the diagonal, probabilities mean what they say.`, {
    x: { title: "Predicted probability", domain: UNIT },
    y: { title: "Observed share", domain: UNIT },
    series: [diagonal(UNIT), { colour: series(0), points }],
    describe: ([x, y, rows]) => ({
      title: counted(rows, "row"),
      lines: [`Predicted ${figure(x)}, observed ${figure(y)}`],
    }),
  });
}

export function residualCards({ points, edges, counts }) {
  const domain = padded(extent(points.flat()), 0.03);
  const tallest = extent(counts)[1] * 1.05;
  return [
    chartCard("Prediction against truth", `Of ${counted(points.length, "row")}`, {
      x: { title: "Truth", domain },
      y: { title: "Prediction", domain },
      series: [{ mark: "dots", colour: series(0), points }, diagonal(domain)],
      describe: ([truth, prediction]) => ({ title: figure(prediction), lines: [`The truth is ${figure(truth)}`] }),
    }),
    chartCard("Residuals", "Above zero, the prediction is too high", {
      x: { title: "Prediction minus truth", domain: [edges[0], edges.at(-1)] },
      y: { title: "Rows", domain: [0, tallest], isWhole: true },
      series: [
        { mark: "bars", colour: series(0), points: counts.map((n, i) => [edges[i], n, edges[i + 1]]) },
        { mark: "guide", colour: "ink", points: [0, tallest].map((y) => [0, y]) },
      ],
      describe: ([from, n, to]) => ({ title: counted(n, "row"), lines: [`${figure(from)} to ${figure(to)}`] }),
    }),
  ];
}

export function paretoCard(standings, front, objective) {
  const { job } = standings;
  const spelled = SPELLED[objective] ?? roughly;
  const title = objective === "flops" ? "FLOPs" : capitalised(objective);
  const link = (name) => href("jobs", job.id, "definitions", name);
  const pointOf = ({ name, measures, score }) => [measures[objective], score, name];
  const names = new Set(front.map(({ name }) => name));
  const isBeaten = ({ name, rank, measures }) => rank && measures?.[objective] != null && !names.has(name);
  const [best, others] = [front, standings.ranked().filter(isBeaten)].map((some) => some.map(pointOf));
  const [low, high] = extent([...best, ...others].map(([cost]) => cost));
  const isLog = low > 0 && high > 20 * low;
  const columns = [
    { title: "On the front", kind: "name", cell: ({ name }) => h("a", { href: link(name) }, name) },
    { title: metricName(job.metric), kind: "number", cell: ({ score }) => figure(score) },
    { title, kind: "number", cell: ({ measures }) => spelled(measures[objective]) },
    { title: "Epochs", kind: "number", cell: ({ epoch }) => count(epoch) },
  ];
  const chart = {
    x: {
      title: isLog ? `${title} (log scale)` : title,
      isLog,
      domain: isLog ? [low / 1.2, high * 1.2] : padded([low, high]),
    },
    y: { title: `Validation ${metricInProse(job.metric)}` },
    series: [
      { mark: "dots", colour: "faded", points: others },
      { mark: "guide", colour: series(0), points: best.toSorted((a, b) => a[0] - b[0]) },
      { mark: "dots", colour: series(0), points: best },
    ],
    describe: ([cost, score, name]) => ({
      title: name,
      lines: [`${figure(score)}, ${spelled(cost)}`],
      href: link(name),
    }),
  };
  const hint = "No other definition beats these in score and every objective";
  return chartCard(`Pareto front: ${objective}`, hint, chart, table("Pareto front", columns, front));
}
