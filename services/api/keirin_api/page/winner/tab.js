// The winner: how good it is, and where it goes wrong.
import { h } from "../core/dom.js";
import { count, counted, figure, metricInProse, metricName } from "../core/format.js";
import { href, path } from "../core/routes.js";
import { bar, card, emptyState, facts, loading, notice, table, warningNotices } from "../core/widgets.js";
import { classCard, confusionCard } from "./classes.js";
import { calibrationCard, paretoCard, precisionRecallCard, residualCards, rocCard } from "./curves.js";
import { mistakesCard } from "./mistakes.js";

const MOST_OPEN_WARNINGS = 5;
const NO_BETTER = "The model is not clearly better than the baseline, which ignores its input. Do not rely on it.";

export function winnerTab(api, standings) {
  const { job } = standings;
  if (!job.model) return { element: emptyState("The winner's model is deleted", "The race is still here.") };

  async function load() {
    const [insights, front, warnings] = await Promise.all([
      api.get(path("models", job.model, "insights")),
      job.spec.objectives.length ? api.get(path("jobs", job.id, "pareto")) : null,
      warningsOfDataset(api, job),
    ]);
    const { classes, confusion, roc, calibration, residuals, importance, mistakes } = insights;
    const standsAlone = importance && classes?.length <= 5; // then the cards after it pair up
    return [
      insights.beats_baseline === false && notice("warning", NO_BETTER),
      warningNotices(warnings, MOST_OPEN_WARNINGS),
      h("div.cards", [
        verdictCard(job, insights),
        metricsCard(job, insights),
        classes && classCard(classes, { name: standsAlone ? "wide" : null }),
        confusion && confusionCard(confusion),
        roc && rocCard(roc),
        insights.precision_recall && precisionRecallCard(insights.precision_recall),
        calibration && calibrationCard(calibration),
        residuals && residualCards(residuals),
        importance && importanceCard(importance),
        front?.items.length > 0 && job.spec.objectives.map((name) => paretoCard(standings, front.items, name)),
        job.winner.members.length > 1 && membersCard(job),
      ]),
      mistakes.length > 0 && mistakesCard(mistakes, insights.part),
    ];
  }

  return { element: loading(load) };
}

// They belong beside the score, since some say that it flatters.
async function warningsOfDataset(api, { dataset }) {
  try {
    return (dataset && (await api.get(path("datasets", dataset))).warnings) ?? [];
  } catch (error) {
    if (error.status !== 404) throw error;
    return [];
  }
}

const interval = ({ low, high }) => (low == null ? figure(null) : `${figure(low)} to ${figure(high)}`);
const baselineOf = ({ baseline, value }) => figure(baseline, { beside: value });
const linkTo = (job, name) => h("a", { href: href("jobs", job.id, "definitions", name) }, name);

function verdictCard(job, { part, rows, metrics }) {
  const { name, members } = job.winner;
  const [metric, scored] = job.metric in metrics ? [job.metric, metrics[job.metric]] : Object.entries(metrics)[0];
  const title = members.length > 1 ? `An ensemble of ${count(members.length)}` : linkTo(job, name);
  const refit = part === "test" && !job.winner.test_is_before_refit ? "Trained on" : "After scoring, trained again on";
  const basis = counted(rows, `${part} row`);
  return h("section.card.verdict", { "aria-label": "Winner" }, [
    h("div", h("p.muted", "Winner"), h("h2", title)),
    h("p", h("strong", figure(scored.value)), h("span.muted", `${metricInProse(metric)} on ${basis}`)),
    facts([
      ["95% interval", interval(scored)],
      scored.baseline != null && ["Baseline", baselineOf(scored)],
      job.winner.threshold && ["Threshold", figure(job.winner.threshold.probability)],
      members.length === 1 && ["Weights of epoch", count(members[0].epoch)],
      job.winner.refit_rows && [refit, `all ${counted(job.winner.refit_rows, "row")}`],
    ]),
  ]);
}

function metricsCard(job, { part, metrics }) {
  const isTest = part === "test";
  const columns = [
    { title: "Metric", cell: ([name]) => metricName(name) },
    { title: isTest ? "Test" : "Validation", kind: "number", cell: ([, { value }]) => h("strong", figure(value)) },
    { title: "95% interval", kind: "number", cell: ([, scored]) => interval(scored) },
    { title: "Baseline", kind: "number", cell: ([, scored]) => baselineOf(scored) },
    isTest && { title: "Validation", kind: "number optional", cell: ([name]) => figure(job.winner.validation[name]) },
  ];
  const hint = isTest
    ? "The test part played no role in the race. The baseline ignores its input."
    : "There is no test part. These rows chose the winner, so the scores flatter it.";
  return card("Metrics", { hint }, table("Metrics", columns.filter(Boolean), Object.entries(metrics)));
}

function importanceCard({ metric, rows, columns }) {
  const most = columns[0]?.worsening > 0 ? columns[0].worsening : 1;
  const amount = (value) => figure(value, { beside: most });
  const shown = [
    { title: "Column", kind: "name", cell: ({ name }) => name },
    { title: "", kind: "bar", cell: ({ worsening }) => bar(Math.max(worsening, 0) / most) },
    {
      title: "Worse by",
      kind: "number",
      cell: ({ worsening, spread }) => [
        amount(worsening),
        spread != null && h("small.optional", ` ± ${amount(spread)}`),
      ],
    },
  ];
  const hint = `How much ${metricInProse(metric)} worsens when a column is shuffled, on ${counted(rows, "row")}`;
  return card("Permutation importance", { hint }, table("Permutation importance", shown, columns));
}

function membersCard(job) {
  const columns = [
    { title: "Definition", kind: "name", cell: ({ name }) => linkTo(job, name) },
    { title: "", kind: "bar", cell: ({ weight }) => bar(weight) },
    { title: "Weight", kind: "number", cell: ({ weight }) => weight.toFixed(2) },
    { title: "Epoch", kind: "number", cell: ({ epoch }) => count(epoch) },
  ];
  return card("The ensemble's members", {}, table("Members", columns, job.winner.members));
}
