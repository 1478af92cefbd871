// Scales, ticks and the grid behind a chart.
import { roughly } from "../core/format.js";
import { colour } from "../core/theme.js";

export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low <= high ? [low, high] : [0, 1];
}

export function padded([low, high], share = 0.06) {
  const margin = (high - low || Math.abs(high) / 5 || 1) * share;
  return [low - margin, high + margin];
}

// An axis has a `domain`, and maybe a `title`, `isLog`, `isWhole`, and for its ticks a `format`, and
// `steps` to choose from or their very `values`.
export function drawAxes(context, width, height, { x, y, left }) {
  const top = y?.title ? 26 : 8;
  const bottom = height - (x.title ? 40 : 22);
  const yTicks = y ? ticks(y, (bottom - top) / 48) : [];
  left ??= Math.max(16, ...yTicks.map(({ text }) => context.measureText(text).width)) + 10;
  const box = { left, top, right: width - 12, bottom };
  const scales = { x: scale(x, box.left, box.right), y: y && scale(y, bottom, top), box };

  context.fillStyle = colour("line-soft");
  for (const { value } of yTicks) context.fillRect(left, Math.round(scales.y(value)), box.right - left, 1);
  context.fillStyle = colour("line");
  context.fillRect(left, bottom, box.right - left, 1);
  const xTicks = ticks(x, (box.right - left) / 80);
  for (const { value } of xTicks) context.fillRect(Math.round(scales.x(value)), bottom, 1, 5);

  context.fillStyle = colour("muted");
  context.textAlign = "right";
  for (const { value, text } of yTicks) context.fillText(text, left - 8, scales.y(value));
  context.textAlign = "center";
  for (const { value, text } of xTicks) {
    context.fillText(text, Math.min(scales.x(value), width - context.measureText(text).width / 2), bottom + 15);
  }
  if (x.title) context.fillText(x.title, (left + box.right) / 2, height - 7);
  context.textAlign = "left";
  if (y?.title) context.fillText(y.title, 0, 8);
  return scales;
}

export function clipTo(context, { left, top, right, bottom }, margin = 5) {
  context.beginPath();
  context.rect(left - margin, top - margin, right - left + 2 * margin, bottom - top + margin);
  context.clip();
}

function scale({ domain, isLog }, from, to) {
  const warp = isLog ? Math.log : Number;
  const [low, high] = domain.map(warp);
  return (value) => from + ((warp(value) - low) / (high - low || 1)) * (to - from);
}

function ticks({ domain: [low, high], isLog, isWhole, format, steps, values }, wanted) {
  if (values) return values.map((value) => ({ value, text: format(value) }));
  if (isLog) return logTicks(low, high, wanted).map((value) => ({ value, text: (format ?? plain)(value, value) }));
  const rough = Math.max((high - low) / Math.max(wanted, 2), isWhole ? 1 : 0, Math.abs(high) * 1e-9) || 1;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = steps?.find((size) => size >= rough) ?? unit * [1, 2, 5, 10].find((n) => unit * n * 1.4 >= rough);
  const found = [];
  for (let i = Math.ceil(low / step); i * step <= high + step * 1e-9; i++) found.push(i * step || 0);
  return found.map((value) => ({ value, text: (format ?? plain)(value, step) }));
}

function logTicks(low, high, wanted) {
  const decades = Math.log10(high / low);
  const multiples = [
    [1, 2, 3, 5],
    [1, 3],
  ].find((some) => some.length * decades <= wanted * 1.2) ?? [1];
  const found = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power += Math.ceil(decades / wanted / 1.2) || 1) {
    found.push(...multiples.map((multiple) => multiple * 10 ** power));
  }
  return found.filter((value) => value >= low && value <= high);
}

function plain(value, step) {
  if (value && (step >= 1e12 || step < 1e-6)) return Number(value.toPrecision(7)).toExponential();
  if (step >= 1000 && step * 100 > Math.abs(value)) return roughly(value);
  const digits = Math.min(Math.max(-Math.floor(Math.log10(step) + 1e-9), 0), 6);
  return value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}
