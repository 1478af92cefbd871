// A slider over a binary model's thresholds, with what each would find, miss and cost.
import { plot } from "../charts/plot.js";
import { fill, h } from "../core/dom.js";
import { count, counted, figure, percent } from "../core/format.js";
import { series } from "../core/theme.js";
import { card, facts, field } from "../core/widgets.js";

const UNIT = [0, 1];

export function thresholdCard({ precision_recall: { name, threshold, points: all }, confusion, part, rows }) {
  const nPositive = confusion.counts[confusion.classes.indexOf(name)].reduce((a, b) => a + b);
  const points = all.filter(([recall]) => recall > 0).reverse();
  const steps = points.map(([recall, precision, at]) => {
    const found = recall * nPositive;
    return { at, recall, precision, alarms: found / precision - found, misses: nPositive - found };
  });
  const nearest = (distance) => steps.reduce((best, step, i) => (distance(step) < distance(steps[best]) ? i : best), 0);
  const own = nearest(({ at }) => Math.abs(at - threshold));
  const slider = h("input", { type: "range", min: 0, max: steps.length - 1, value: own, "aria-label": "Threshold" });
  const [ofAlarm, ofMiss] = [0, 1].map(() => h("input", { type: "number", min: 0, step: "any", value: 1 }));
  const costOf = ({ alarms, misses }) => alarms * Number(ofAlarm.value) + misses * Number(ofMiss.value);
  const [outcome, marker] = [h("div", { "aria-live": "polite" }), { mark: "dots", colour: "ink", points: [] }];
  const chart = plot({
    label: "Precision and recall",
    x: { title: "Recall", domain: UNIT },
    y: { title: "Precision", domain: UNIT },
    series: [{ colour: series(0), points }, marker],
    describe: ([recall, precision, at]) => ({
      title: `Threshold ${figure(at)}`,
      lines: [`Precision ${percent(precision)}, recall ${percent(recall)}`],
    }),
  });

  function show(index = slider.valueAsNumber) {
    const step = steps[(slider.value = index)];
    slider.ariaValueText = figure(step.at);
    marker.points = [points[index]];
    chart.querySelector("canvas").dispatchEvent(new Event("repaint"));
    const entries = [
      ["Threshold", figure(step.at)],
      ["Precision", percent(step.precision)],
      ["Recall", percent(step.recall)],
      ["False alarms", count(step.alarms)],
      ["Misses", count(step.misses)],
      ["Cost", count(costOf(step))],
    ];
    const words =
      `On ${counted(rows, `${part} row`)}, it finds ${percent(step.recall)} of those that are “${name}” (recall), ` +
      `and is right in ${percent(step.precision)} of those that it picks (precision).`;
    fill(outcome, h("div.stack.tight", facts(entries), h("p", words)));
  }

  const controls = h("div.stack", { oninput: () => show() }, [
    slider,
    outcome,
    h("div.fields", field("Cost of a false alarm", ofAlarm), field("Cost of a miss", ofMiss)),
    h("div.tools", [
      h("button", { onclick: () => show(nearest(costOf)) }, "Least cost"),
      h("button", { onclick: () => show(own) }, "Nearest the model's"),
    ]),
    h(
      "small",
      "Give a threshold under Try it, or to a new race. One that is picked on these rows does a little worse on new ones.",
    ),
  ]);
  show();
  const hint = `The model says “${name}” above a probability of ${figure(threshold)}. Slide to see what another would do.`;
  return card("Threshold", { hint, name: "wide" }, h("div.halves", controls, chart));
}
