// Every definition's learning curve, on one canvas.
import { clipTo, drawAxes, extent, padded } from "../charts/axes.js";
import { backdrop, drawNote, veil } from "../charts/backdrop.js";
import { dot } from "../charts/plot.js";
import { surface } from "../charts/surface.js";
import { capitalised, figure, shortened } from "../core/format.js";
import { metricInProse } from "../core/metrics.js";
import { href } from "../core/routes.js";
import { colour } from "../core/theme.js";
import { isOut } from "./standings.js";

const FADE_MS = 2500;
const FADE_STEP_MS = 60;
const MOST_FADING = 8; // a rung may prune hundreds at once
const MOST_LINEAR_EPOCHS = 12; // beyond this, the early epochs, where most is decided, would be squeezed
const FEWEST_IN_RANGE = 40;
const ALWAYS_IN_RANGE = 2;
const POINTS_IN_A_SLICE = 600;
const REACH = 14;

export function curves(standings, { onHover }) {
  const calm = matchMedia("(prefers-reduced-motion: reduce)");
  const chart = surface({ label: "Learning curves. The leaderboard has their figures.", draw, onHover });
  const crowd = backdrop(paintAll, chart.repaint);
  let [measure, ranked, highlighted, nextFade] = ["score", [], null, null];

  function valueAt(epoch) {
    return measure === "score" ? epoch.validation?.[standings.job.metric] : epoch[measure];
  }

  function lineOf(definition) {
    const points = [];
    for (const epoch of definition.curve) if (valueAt(epoch) != null) points.push([epoch.epoch, valueAt(epoch)]);
    // One that a stage took over has a score, and no event.
    if (!points.length && measure === "score" && definition.best_epoch) {
      points.push([definition.best_epoch, definition.score]);
    }
    return { definition, points, isOut: isOut(definition), colour: standings.colourOf(definition) };
  }

  function axesOf(lines) {
    const { metric, maximize } = standings.job;
    const last = Math.max(extent(lines.map(({ points }) => points.at(-1)[0]))[1], 3);
    const isLog = last > MOST_LINEAR_EPOCHS;
    const titles = { validation_loss: "Validation loss", train_loss: "Training loss" };
    return {
      x: { title: isLog ? "Epoch (log scale)" : "Epoch", domain: [isLog ? 0.95 : 0.9, last], isLog, isWhole: true },
      y: {
        title: titles[measure] ?? `Validation ${metricInProse(metric)}, ${maximize ? "higher" : "lower"} is better`,
        domain: padded(rangeOf(lines, measure === "score" && maximize), 0.08),
      },
    };
  }

  function* paintAll(context, width, height) {
    const lines = ranked.map(lineOf).filter(({ points }) => points.length);
    if (!lines.length) return null;
    const { x, y, box } = drawAxes(context, width, height, axesOf(lines));
    clipTo(context, box);
    let nPoints = 0;
    for (const areOut of [true, false]) {
      const group = lines.filter((line) => line.isOut === areOut);
      const alpha = Math.min(Math.max(4 / Math.sqrt(group.length), 0.25), 1);
      for (const line of group.reverse()) {
        line.pixels = line.points.map((point) => [x(point[0]), Math.min(Math.max(y(point[1]), box.top), box.bottom)]);
        trace(context, line, areOut ? "faded" : line.colour, { alpha, width: areOut || group.length > 40 ? 1 : 1.5 });
        if ((nPoints += line.points.length + 3) < POINTS_IN_A_SLICE) continue;
        nPoints = 0;
        yield;
      }
    }
    return { lines, box };
  }

  function draw(context, width, height) {
    const { lines, box } = crowd.draw(context, width, height, measure) ?? {};
    if (!lines) return drawNote(context, width, height, "No epoch has been scored");
    const now = performance.now();
    const faded = ({ definition }) => (now - definition.endedAt) / FADE_MS;
    const isFading = (line) => isOut(line.definition) && faded(line) < 1;
    const fading = calm.matches ? [] : lines.filter(isFading).slice(0, MOST_FADING);
    const picked = lines.find(({ definition }) => definition.name === highlighted);
    const named = picked ?? lines.find(({ definition }) => definition.rank === 1);

    context.save();
    clipTo(context, box);
    for (const line of fading) trace(context, line, line.colour, { alpha: 1 - faded(line), width: 1.5 });
    if (picked) veil(context, box);
    if (named) trace(context, named, named.colour, { alpha: 1, width: 3 });
    context.restore();
    if (named && measure === "score") ringBest(context, named);

    const write = labeller(context, box);
    if (named) write(named, shortened(named.definition.name, 32), "ink", 1);
    for (const line of fading) {
      const { name, reason, status } = line.definition;
      write(line, shortened(`${shortened(name, 24)}: ${reason ?? status}`, 64), "muted", 3 * (1 - faded(line)));
    }
    clearTimeout(nextFade);
    if (fading.length) nextFade = setTimeout(chart.repaint, FADE_STEP_MS);
    return (atX, atY) => describe(nearest(lines, atX, atY));
  }

  function describe(found) {
    if (!found) return null;
    const { name, status, reason } = found.definition;
    return {
      title: name,
      lines: [
        `${figure(found.point[1])} at epoch ${found.point[0]}`,
        capitalised(status) + (reason ? `: ${reason}` : ""),
      ],
      href: href("jobs", standings.job.id, "definitions", name),
    };
  }

  return {
    element: chart.element,
    update(definitions) {
      ranked = definitions;
      crowd.outdate();
    },
    show(key) {
      measure = key;
      chart.repaint();
    },
    highlight(name) {
      highlighted = name;
      chart.repaint();
    },
  };
}

// That of the better curves, less any that went astray: the worst would flatten the rest. `lines` are best first.
function rangeOf(lines, maximize) {
  const sign = maximize ? -1 : 1;
  const better = lines.slice(0, Math.max(lines.length / 4, FEWEST_IN_RANGE));
  const costs = better.map(({ points }) => extent(points.map((point) => sign * point[1])));
  const best = extent(costs.map(([low]) => low))[0];
  const worsts = costs.map(([, high]) => high).sort((a, b) => a - b);
  const usual = worsts[Math.floor((worsts.length - 1) * 0.7)];
  const fence = usual + (usual - best || Math.abs(best));
  const kept = [best, worsts.findLast((worst) => worst <= fence), ...costs.slice(0, ALWAYS_IN_RANGE).flat()];
  return extent(kept.map((cost) => sign * cost));
}

function ringBest(context, { definition, points, pixels }) {
  const best = pixels[points.findIndex(([, value]) => value === definition.score)];
  if (!best) return;
  Object.assign(context, { strokeStyle: colour("ink"), globalAlpha: 1, lineWidth: 1.5 });
  context.beginPath();
  context.arc(...best, 7, 0, 2 * Math.PI);
  context.stroke();
}

function trace(context, { pixels }, tint, { alpha, width }) {
  Object.assign(context, { strokeStyle: colour(tint), fillStyle: colour(tint), globalAlpha: alpha, lineWidth: width });
  context.beginPath();
  for (const [x, y] of pixels) context.lineTo(x, y);
  context.stroke();
  dot(context, ...pixels.at(-1), width + 1.25);
}

// Writes beside a curve's end, unless something is written there already.
function labeller(context, box) {
  const taken = [];
  return ({ pixels }, text, tint, alpha) => {
    const [endX, endY] = pixels.at(-1);
    const { width } = context.measureText(text);
    const fits = endX + 13 + width < box.right;
    const [x, y] = fits ? [endX + 13, endY] : [Math.max(endX - width, box.left), endY - 16];
    const overlaps = (other) => Math.abs(other.y - y) < 20 && x < other.x + other.width && other.x < x + width;
    if (y > box.bottom - 6 || taken.some(overlaps)) return;
    taken.push({ x, y, width });
    Object.assign(context, { globalAlpha: Math.min(Math.max(alpha, 0), 1), fillStyle: colour("well") });
    context.beginPath();
    context.roundRect(x - 5, y - 9, width + 10, 18, 5);
    context.fill();
    Object.assign(context, { fillStyle: colour(tint), textAlign: "left" });
    context.fillText(text, x, y);
  };
}

function nearest(lines, x, y) {
  let best = { distance: REACH };
  for (const { definition, points, pixels } of lines) {
    pixels.forEach(([toX, toY], i) => {
      const [fromX, fromY] = pixels[i - 1] ?? pixels[i];
      const [dx, dy] = [toX - fromX, toY - fromY];
      const along = Math.min(Math.max(((x - fromX) * dx + (y - fromY) * dy) / (dx * dx + dy * dy || 1), 0), 1);
      const distance = Math.hypot(fromX + along * dx - x, fromY + along * dy - y);
      if (distance < best.distance) best = { distance, definition, point: points[along < 0.5 && i ? i - 1 : i] };
    });
  }
  return best.definition && best;
}
