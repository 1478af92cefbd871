// Which worker trained which definition, and when.
import { drawAxes } from "../charts/axes.js";
import { backdrop, drawNote, veil } from "../charts/backdrop.js";
import { surface } from "../charts/surface.js";
import { duration, shortened } from "../core/format.js";
import { href } from "../core/routes.js";
import { colour } from "../core/theme.js";
import { hasEnded } from "./standings.js";

const LANE_HEIGHT = 30;
const MOST_HEIGHT = 480;
const AXIS_HEIGHT = 34;
const CHUNKS_IN_A_SLICE = 600;
const CLOCK_STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600];
const LONGEST_UNSEEN_SECONDS = 2; // for which a chunk may have run before a poll of the workers shows it

export function timeline(standings, { onHover }) {
  const chart = surface({ label: "Chunks by worker, over time", draw, onHover });
  const crowd = backdrop(paintAll, chart.repaint);
  const lanes = new Map();
  let [nPlaced, highlighted] = [0, null];

  // A slot that is started again has a new name, such as train-0.3fa2c1@host, and keeps its lane.
  function laneOf(name) {
    const worker = name.replace(/\.[^@]*/, "");
    if (!lanes.has(worker)) lanes.set(worker, { worker, chunks: [], open: null });
    return lanes.get(worker);
  }

  function update() {
    const { chunks, workers, job, now } = standings;
    for (; nPlaced < chunks.length; nPlaced++) laneOf(chunks[nPlaced].worker).chunks.push(chunks[nPlaced]);
    const busy = hasEnded(job) ? [] : (workers ?? []).filter((worker) => worker.job === job.id && worker.definition);
    const training = new Map(busy.map((worker) => [laneOf(worker.name), worker.definition]));
    for (const lane of lanes.values()) {
      const name = training.get(lane);
      const since = name === lane.open?.name ? lane.open?.started : now - LONGEST_UNSEEN_SECONDS;
      lane.open = name && { name, started: Math.max(since, lane.chunks.at(-1)?.ended ?? 0), ended: now };
    }
    const height = Math.min(Math.max(lanes.size, 1) * LANE_HEIGHT, MOST_HEIGHT) + AXIS_HEIGHT;
    chart.element.style.setProperty("--height", `${height}px`);
    crowd.outdate();
  }

  function* paintAll(context, width, height) {
    const sorted = [...lanes.values()].sort((a, b) => a.worker.localeCompare(b.worker, "en", { numeric: true }));
    const all = sorted.map(({ chunks, open }) => chunks.concat(open || []));
    const used = all.filter((chunks) => chunks.length);
    if (!used.length) return null;
    const start = Math.min(...used.map((chunks) => chunks[0].started));
    const span = Math.max(...used.map((chunks) => chunks.at(-1).ended - start), 0.001);
    const names = laneNames(sorted, width < 600 ? 12 : 32);
    const left = Math.max(...names.map((name) => context.measureText(name).width)) + 12;
    const axis = { domain: [0, span], format: duration, steps: CLOCK_STEPS };
    const { x, box } = drawAxes(context, width, height, { x: axis, left });
    const layout = { sorted, all, box, pitch: (box.bottom - 4) / sorted.length, at: (seconds) => x(seconds - start) };

    if (layout.pitch >= 13) names.forEach((name, i) => context.fillText(name, 0, (i + 0.5) * layout.pitch));
    let nPainted = 0;
    for (const [i, chunks] of all.entries()) {
      let edge = -Infinity;
      for (const chunk of chunks) {
        if (layout.at(chunk.ended) < edge) continue; // its pixel has a colour already
        edge = paintChunk(context, layout, i, chunk);
        if (++nPainted % CHUNKS_IN_A_SLICE === 0) yield;
      }
    }
    return layout;
  }

  // Returns the x at which it ends.
  function paintChunk(context, { at, pitch }, lane, { name, started, ended, to_epoch }) {
    const wide = Math.max(at(ended) - at(started) - 1, 1);
    context.globalAlpha = to_epoch === undefined ? 0.4 : 0.85;
    context.fillStyle = colour(standings.colourOf(standings.definitions.get(name) ?? {}));
    context.fillRect(at(started), (lane + 0.15) * pitch, wide, pitch * 0.7);
    return at(started) + wide;
  }

  function draw(context, width, height) {
    const layout = crowd.draw(context, width, height);
    if (!layout) return drawNote(context, width, height, "No chunk has been trained");
    const { sorted, all, box, pitch, at } = layout;
    if (highlighted !== null) {
      veil(context, { ...box, top: 0 });
      all.forEach((chunks, i) => {
        for (const chunk of chunks) if (chunk.name === highlighted) paintChunk(context, layout, i, chunk);
      });
    }
    return (x, y) => {
      const i = Math.floor(y / pitch);
      const chunk = all[i]?.find(({ started, ended }) => at(started) - 1 <= x && x <= at(ended) + 1);
      if (!chunk) return null;
      const lines = [`${workOf(chunk)}, ${duration(chunk.ended - chunk.started)}`, sorted[i].worker];
      return { title: chunk.name, lines, href: href("jobs", standings.job.id, "definitions", chunk.name) };
    };
  }

  function highlight(name) {
    highlighted = name;
    chart.repaint();
  }

  return { element: chart.element, update, highlight };
}

// A slot is named with its host only if there are several.
function laneNames(lanes, most) {
  const parts = lanes.map(({ worker }) => worker.match(/^([^@]*)(.*)$/));
  const hasOneHost = new Set(parts.map(([, , host]) => host)).size === 1;
  return parts.map(([, slot, host]) => shortened(hasOneHost ? slot : slot + host, most));
}

function workOf({ from_epoch: from, to_epoch: to }) {
  if (to === undefined) return "Under way";
  if (to === from) return "No whole epoch";
  return to === from + 1 ? `Epoch ${to}` : `Epochs ${from + 1} to ${to}`;
}
