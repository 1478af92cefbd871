// The winner: how good it is, and where it goes wrong.
import { h } from "../core/dom.js";
import { count, counted, figure } from "../core/format.js";
import { metricExplained, metricInProse, metricName } from "../core/metrics.js";
import { path } from "../core/routes.js";
import { bar, card, loading, table, warningNotices } from "../core/widgets.js";
import { evaluationCard } from "../race/evaluations.js";
import { classCard, confusionCard } from "./classes.js";
import { calibrationCard, paretoCard, residualCards, rocCard } from "./curves.js";
import { mistakesCard } from "./mistakes.js";
import { thresholdCard } from "./threshold.js";
import { baselineOf, interval, linkTo, verdictCard } from "./verdict.js";

const MOST_OPEN_WARNINGS = 5;
const BY_CLASS = "Precision is how often it is right when it says a class, and recall how much of the class it finds.";

export function winnerTab(api, standings) {
  const { job, dataset } = standings;

  async function load() {
    const [insights, front] = await Promise.all([
      api.get(path("models", job.model, "insights")),
      job.spec.objectives.length ? api.get(path("jobs", job.id, "pareto")) : null,
    ]);
    const { classes, confusion, roc, calibration, residuals, importance, mistakes } = insights;
    return [
      warningNotices(dataset?.warnings ?? [], MOST_OPEN_WARNINGS), // some say that the score flatters
      h("div.cards", [
        verdictCard(job, insights, dataset),
        metricsCard(job, insights),
        insights.precision_recall && thresholdCard(insights),
        classes && classCard(classes, { hint: BY_CLASS }),
        importance?.columns.length > 1 && importanceCard(importance),
        confusion && confusionCard(confusion),
        roc && rocCard(roc),
        calibration && calibrationCard(calibration),
        residuals && residualCards(residuals),
        front?.items.length > 0 && job.spec.objectives.map((name) => paretoCard(standings, front.items, name)),
        evaluationCard(standings.ranked(), job),
        job.winner.members.length > 1 && membersCard(job),
      ]),
      mistakes.length > 0 && mistakesCard(mistakes, insights.part),
    ];
  }

  return { element: loading(load) };
}

function metricsCard(job, { part, metrics }) {
  const isTest = part === "test";
  const columns = [
    { title: "Metric", cell: ([name]) => h("abbr", { title: metricExplained(name) }, metricName(name)) },
    { title: isTest ? "Test" : "Validation", kind: "number", cell: ([, { value }]) => h("strong", figure(value)) },
    { title: "95% interval", kind: "number", cell: ([, scored]) => interval(scored) },
    { title: "Baseline", kind: "number", cell: ([, scored]) => baselineOf(scored) },
    isTest && { title: "Validation", kind: "number optional", cell: ([name]) => figure(job.winner.validation[name]) },
  ];
  const hint = isTest
    ? "Validation rows chose the winner, and test rows played no role. The true score is likely within the interval."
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
