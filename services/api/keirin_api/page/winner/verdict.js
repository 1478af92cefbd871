// How good the winner is, in figures and in words.
import { h } from "../core/dom.js";
import { count, counted, figure, percent } from "../core/format.js";
import { metricExplained, metricInProse } from "../core/metrics.js";
import { href } from "../core/routes.js";
import { facts, notice } from "../core/widgets.js";

export const interval = ({ low, high }) => (low == null ? figure(null) : `${figure(low)} to ${figure(high)}`);
export const baselineOf = ({ baseline, value }) => figure(baseline, { beside: value });
export const linkTo = (job, name) => h("a", { href: href("jobs", job.id, "definitions", name) }, name);

export function verdictCard(job, insights, dataset) {
  const { part, rows, metrics, beats_baseline } = insights;
  const { name, members, threshold, refit_rows, test_is_before_refit } = job.winner;
  const [metric, scored] = job.metric in metrics ? [job.metric, metrics[job.metric]] : Object.entries(metrics)[0];
  const title = members.length > 1 ? `An ensemble of ${count(members.length)}` : linkTo(job, name);
  const refit = part === "test" && !test_is_before_refit ? "Trained on" : "After scoring, trained again on";
  const words = [inWords(job, insights), metricExplained(metric, job.maximize), ...caveats(job, insights, dataset)];
  return h("section.card.verdict", { "aria-label": "Winner" }, [
    h("div", h("p.muted", "Winner"), h("h2", title)),
    h(
      "p",
      h("strong", figure(scored.value)),
      h("span.muted", `${metricInProse(metric)} on ${counted(rows, `${part} row`)}`),
    ),
    beats_baseline === false &&
      notice("warning", "It is not clearly better than a guess that ignores its input. Do not rely on it."),
    beats_baseline && notice("good", "It is clearly better than the baseline, a guess that ignores its input."),
    h("p", words.filter(Boolean).join(" ")),
    facts([
      ["95% interval", interval(scored)],
      scored.baseline != null && ["Baseline", baselineOf(scored)],
      threshold && ["Threshold", figure(threshold.probability)],
      members.length === 1 && ["Its best epoch", count(members[0].epoch)],
      refit_rows && [refit, `all ${counted(refit_rows, "row")}`],
    ]),
  ]);
}

function inWords({ task }, { metrics: { accuracy, mae, precision, recall } }) {
  if (mae)
    return `It is off by ${figure(mae.value)} on average, and always saying the mean is off by ${figure(mae.baseline)}.`;
  if (task === "multilabel" && precision && recall) {
    return `For the average label, it finds ${percent(recall.value)} of the rows, and is right in ${percent(precision.value)} of those that it picks.`;
  }
  if (!accuracy || task === "multilabel") return null;
  return `It gets ${percent(accuracy.value)} of the rows right, and always saying the commonest class gets ${percent(accuracy.baseline)}.`;
}

// What changes the figures without showing in them.
function caveats({ task }, { rows, classes }, dataset) {
  const nUnseen = classes && task !== "multilabel" ? rows - classes.reduce((sum, one) => sum + one.rows, 0) : 0;
  return [
    nUnseen > 0 && `Of these rows, ${count(nUnseen)} are of a class that training never saw, and count as mistakes.`,
    dataset?.weight && `In every figure, a row counts as much as its column “${dataset.weight}” says.`,
  ];
}
