// What a job's evaluators measured of some definitions.
import { h } from "../core/dom.js";
import { NONE, figure } from "../core/format.js";
import { metricName } from "../core/metrics.js";
import { card, table } from "../core/widgets.js";

export function evaluationCard(definitions, { metric }) {
  const rows = definitions.flatMap(({ name, evaluations = [] }) => evaluations.map((one) => ({ name, ...one })));
  const columns = [
    { title: "Definition", kind: "name", cell: ({ name }) => name },
    { title: "Run by", kind: "name", cell: ({ runtime, queue, host }) => `${runtime} on ${host ?? queue}` },
    { title: "Latency", kind: "number", cell: ({ latency }) => (latency == null ? NONE : `${figure(latency)} ms`) },
    { title: metricName(metric), kind: "number", cell: ({ score }) => figure(score) },
    rows.some(({ error }) => error) && {
      title: "Problem",
      kind: "name",
      cell: ({ error }) => h("span.mistaken", error),
    },
  ];
  const hint = "How long a prediction takes, and how it scores, where the model is to run";
  return rows.length > 0 && card("Evaluators", { hint }, table("Evaluators", columns.filter(Boolean), rows));
}
