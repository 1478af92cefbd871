// A chart of lines, dots or bars.
import { h } from "../core/dom.js";
import { figure } from "../core/format.js";
import { colour } from "../core/theme.js";
import { swatch } from "../core/widgets.js";
import { clipTo, drawAxes, extent, padded } from "./axes.js";
import { surface } from "./surface.js";

const REACH = 24;
const MOST_MARKED_POINTS = 40;

// A series has `points`, a `colour`, maybe a `name`, and a `mark`: line, guide, dots or bars. A point is an x and a y,
// and then whatever `describe` needs. A bar's third number is the x at which it ends.
export function plot({ label, height = 240, x, y, series, describe }) {
  const points = series.filter(({ mark }) => mark !== "guide").flatMap((one) => one.points);
  const axes = {
    x: { domain: padded(extent(points.map((point) => point[0])), 0.02), ...x },
    y: { domain: padded(extent(points.map((point) => point[1]))), ...y },
  };
  describe ??= ([at, value], { name }) => ({ title: figure(value), lines: [name, `${x.title} ${at}`] });

  function draw(context, width, high) {
    const scales = drawAxes(context, width, high, axes);
    clipTo(context, scales.box);
    for (const one of series) {
      context.save();
      context.fillStyle = context.strokeStyle = colour(one.colour);
      MARKS[one.mark ?? "line"](context, one.points, scales);
      context.restore();
    }
    return (atX, atY) => nearest(series, scales, atX, atY, describe);
  }

  const named = series.filter(({ name }) => name != null);
  return h("figure", surface({ label, height, draw }).element, named.length > 0 && legend(named));
}

export function legend(entries) {
  const note = (entry) => entry.note && h("span.muted", entry.note);
  return h(
    "ul.legend",
    entries.map((entry) => h("li", swatch(entry.colour), h("span", entry.name), note(entry))),
  );
}

export function dot(context, x, y, radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fill();
}

function stroke(context, points, { x, y }, width) {
  context.lineWidth = width;
  context.beginPath();
  for (const point of points) context.lineTo(x(point[0]), y(point[1]));
  context.stroke();
}

function dots(context, points, { x, y }, radius) {
  for (const point of points) dot(context, x(point[0]), y(point[1]), radius);
}

const MARKS = {
  line(context, points, scales) {
    stroke(context, points, scales, points.length > 400 ? 1 : 2);
    if (points.length <= MOST_MARKED_POINTS) dots(context, points, scales, 2.5);
  },
  guide(context, points, scales) {
    context.setLineDash([3, 5]);
    stroke(context, points, scales, 1);
  },
  dots(context, points, scales) {
    const areMany = points.length > MOST_MARKED_POINTS;
    context.globalAlpha = areMany ? 0.45 : 1;
    dots(context, points, scales, areMany ? 2.5 : 4);
  },
  bars(context, points, { x, y }) {
    for (const [from, value, to] of points) {
      context.fillRect(x(from), y(value), Math.max(x(to) - x(from) - 1, 1), y(0) - y(value));
    }
  },
};

function nearest(series, { x, y }, atX, atY, describe) {
  let best = { distance: REACH };
  for (const one of series.filter(({ mark }) => mark !== "guide")) {
    for (const point of one.points) {
      const distance =
        one.mark === "bars"
          ? Math.abs(x((point[0] + point[2]) / 2) - atX)
          : Math.hypot(x(point[0]) - atX, y(point[1]) - atY);
      if (distance < best.distance) best = { distance, point, one };
    }
  }
  return best.point && describe(best.point, best.one);
}
