// Every definition's learning curve, on one canvas.
import { clipTo, drawAxes, extent, padded } from "../charts/axes.js";
import { dot } from "../charts/plot.js";
import { surface } from "../charts/surface.js";
import { capitalised, figure, metricInProse, shortened } from "../core/format.js";
import { href } from "../core/routes.js";
import { colour } from "../core/theme.js";
import { isOut } from "./standings.js";

const FADE_MS = 2500;
const MOST_FADING = 12; // a rung may prune hundreds at once
const MOST_LINEAR_EPOCHS = 12; // beyond this, the early epochs, where most is decided, would be squeezed
const REACH = 14;

export function curves(standings, { onHover }) {
  const calm = matchMedia("(prefers-reduced-motion: reduce)");
  const chart = surface({ label: "Learning curves. The leaderboard has their figures.", draw, onHover });
  let [measure, ranked, highlighted] = ["score", [], null];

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
    return { definition, points };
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

  function draw(context, width, height) {
    const lines = ranked.map(lineOf).filter(({ points }) => points.length);
    if (!lines.length) return drawNothing(context, width, height);
    const { x, y, box } = drawAxes(context, width, height, axesOf(lines));
    for (const line of lines) line.pixels = line.points.map((point) => [x(point[0]), y(point[1])]);

    const faded = ({ definition }) => (performance.now() - definition.endedAt) / FADE_MS;
    const out = lines.filter(({ definition }) => isOut(definition));
    const fading = calm.matches ? [] : out.filter((line) => faded(line) < 1).slice(0, MOST_FADING);
    const inRace = lines.filter(({ definition }) => !isOut(definition));
    const picked = lines.find(({ definition }) => definition.name === highlighted);
    const leader = lines.find(({ definition }) => definition.rank === 1);
    const own = ({ definition }) => standings.colourOf(definition);
    const crowding = (some) => Math.min(1, Math.max(0.25, 4 / Math.sqrt(some.length)));

    context.save();
    clipTo(context, box);
    trace(context, out, { tint: "faded", alpha: crowding(out), width: 1 });
    for (const line of fading) trace(context, [line], { tint: own(line), alpha: 1 - faded(line), width: 1.5 });
    for (const [tint, group] of Map.groupBy(inRace, own)) {
      trace(context, group, { tint, alpha: picked ? 0.25 : crowding(inRace), width: inRace.length > 40 ? 1 : 1.5 });
    }
    if (leader) trace(context, [leader], { tint: own(leader), alpha: picked ? 0.4 : 1, width: 3 });
    if (picked) trace(context, [picked], { tint: own(picked), alpha: 1, width: 3 });
    context.restore();

    const write = labeller(context, box);
    const named = picked ?? leader;
    if (named) write(named, shortened(named.definition.name, 32), "ink", 1);
    for (const line of fading) {
      const { name, reason, status } = line.definition;
      write(line, shortened(`${shortened(name, 24)}: ${reason ?? status}`, 64), "muted", 3 * (1 - faded(line)));
    }
    if (fading.length) chart.repaint();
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

  const setting = (set) => (value) => {
    set(value);
    chart.repaint();
  };
  return {
    element: chart.element,
    update: setting((definitions) => (ranked = definitions)),
    show: setting((key) => (measure = key)),
    highlight: setting((name) => (highlighted = name)),
  };
}

// All curves, less the far ends of those that went astray, which would flatten the rest.
function rangeOf(lines, maximize) {
  const sign = maximize ? -1 : 1;
  const costs = lines.map(({ points }) => extent(points.map((point) => sign * point[1])));
  const best = extent(costs.map(([low]) => low))[0];
  const worsts = costs.map(([, high]) => high).sort((a, b) => a - b);
  const usual = worsts[Math.floor((worsts.length - 1) * 0.7)];
  const fence = usual + (usual - best || Math.abs(best));
  return extent([sign * best, sign * worsts.findLast((worst) => worst <= fence)]);
}

function trace(context, lines, { tint, alpha, width }) {
  Object.assign(context, { strokeStyle: colour(tint), fillStyle: colour(tint), globalAlpha: alpha, lineWidth: width });
  for (const { pixels } of lines) {
    context.beginPath();
    for (const [x, y] of pixels) context.lineTo(x, y);
    context.stroke();
    context.beginPath();
    dot(context, ...pixels.at(-1), width + 1.25);
    context.fill();
  }
}

// Writes beside a curve's end, unless something is written there already.
function labeller(context, box) {
  const taken = [];
  return ({ pixels }, text, tint, alpha) => {
    const [endX, endY] = pixels.at(-1);
    const { width } = context.measureText(text);
    const fits = endX + 10 + width < box.right;
    const [x, y] = fits ? [endX + 10, endY] : [Math.max(endX - width, box.left), endY - 14];
    const overlaps = (other) => Math.abs(other.y - y) < 15 && x < other.x + other.width && other.x < x + width;
    if (y > box.bottom - 6 || taken.some(overlaps)) return;
    taken.push({ x, y, width });
    Object.assign(context, { globalAlpha: Math.min(Math.max(alpha, 0), 1), lineWidth: 4, textAlign: "left" });
    Object.assign(context, { strokeStyle: colour("card"), fillStyle: colour(tint) });
    context.strokeText(text, x, y);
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

function drawNothing(context, width, height) {
  Object.assign(context, { fillStyle: colour("muted"), textAlign: "center" });
  context.fillText("No epoch has been scored", width / 2, height / 2);
}
