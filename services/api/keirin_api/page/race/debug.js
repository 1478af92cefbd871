// What `debug: true` records of a definition.
import { extent } from "../charts/axes.js";
import { graph } from "../charts/graph.js";
import { heatmap } from "../charts/heatmap.js";
import { plot } from "../charts/plot.js";
import { fill, h, refilling } from "../core/dom.js";
import { count, counted, figure } from "../core/format.js";
import { path } from "../core/routes.js";
import { oneAtATime } from "../core/waiting.js";
import { card, errorNotice, facts } from "../core/widgets.js";

export function debugPanel(api, job, name) {
  const at = path("jobs", job.id, "debug", name);
  const [fault, batches, layers] = [h("div"), h("div"), h("div")];
  const maps = heatmapCard(api, at);
  const showFault = refilling(fault, faultCard);
  const showGraph = refilling(layers, graphCard);

  async function load() {
    const debug = await api.get(at);
    showFault(debug.fault);
    fill(batches, batchCard(debug.batches));
    showGraph(debug.graph, debug.fault);
    maps.update(debug);
  }

  return { load, fault, cards: [batches, layers, maps.element] };
}

function faultCard(fault) {
  if (!fault) return null;
  const where = [
    ["Layer", fault.layer],
    ["In its", fault.part],
    ["Epoch", fault.epoch],
    ["Batch", fault.batch],
  ];
  return card("The first NaN or Inf", { name: "fault" }, facts(where));
}

function batchCard(batches) {
  const points = [];
  let before = 0;
  for (const { epoch, every, losses } of batches) {
    losses.forEach((loss, i) => loss !== null && points.push([before + (i + 1) * every, loss, epoch]));
    before += losses.length * every;
  }
  if (!points.length) return null;
  const describe = ([batch, loss, epoch]) => ({
    title: figure(loss),
    lines: [`Batch ${count(batch)}, in epoch ${epoch}`],
  });
  const series = [{ colour: "series-1", points }];
  const [low, high] = extent(points.map(([, loss]) => loss));
  const y = low > 0 && high > 100 * low ? { title: "Log scale", isLog: true, domain: [low / 2, high * 2] } : {};
  const [label, { epoch }] = ["Loss by batch", batches[0]];
  const x = { title: epoch > 1 ? `Batch, counted from epoch ${epoch}` : "Batch", isWhole: true };
  return card(label, {}, plot({ label, x, y, series, describe }));
}

function graphCard(nodes, fault) {
  const total = nodes.reduce((sum, node) => sum + node.parameters, 0);
  const hint = `${counted(nodes.length, "layer")} in the order of execution, ${counted(total, "parameter")}`;
  return nodes.length > 0 && card("The net", { hint }, graph(nodes, fault?.layer));
}

function heatmapCard(api, at) {
  const slider = h("input", { type: "range", min: 0, max: 0, "aria-label": "Epoch", oninput: () => fetchChosen() });
  const [chosen, grid] = [h("output"), h("div.heatmaps")];
  const lack = "There are none: they are drawn of a net, each time that it ends an epoch.";
  const hint = "Blue is above zero and red below. Each map has its own scale.";
  const element = card("Weights and gradients", { hint, tools: h("label.slider", chosen, slider) }, grid);
  let epochs = [];

  const fetchChosen = oneAtATime(async () => {
    try {
      show((await api.get(`${at}?epoch=${epochs[slider.valueAsNumber]}`)).heatmaps);
    } catch (error) {
      fill(grid, errorNotice(error));
    }
  });

  function show({ epoch, layers }) {
    chosen.value = slider.ariaValueText = `Epoch ${epoch}`;
    fill(grid, layers.map(layerMaps));
  }

  function update({ heatmaps, heatmap_epochs }) {
    const followsLatest = slider.value === slider.max;
    const held = epochs[slider.valueAsNumber];
    epochs = heatmap_epochs;
    slider.hidden = !heatmaps;
    if (!heatmaps) fill(grid, h("p.muted", lack));
    slider.max = Math.max(epochs.length - 1, 0);
    slider.value = followsLatest ? slider.max : epochs.findIndex((epoch) => epoch >= held);
    if (heatmaps && followsLatest) show(heatmaps);
  }

  return { element, update };
}

function layerMaps({ name, shape, weights, gradients }) {
  const one = (title, map) =>
    map && h("div", heatmap(`${title} of ${name}`, map), h("small", title, h("br"), `RMS ${figure(map.rms)}`));
  return h("figure", [
    h("figcaption", h("code", { title: name }, name), h("small", shape.join(" × "))),
    h("div", one("Weights", weights), one("Gradients", gradients)),
  ]);
}
