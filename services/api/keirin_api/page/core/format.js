// Numbers and names as people read them.

export const NONE = "–";

const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const dated = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const count = (n) => (n == null ? NONE : grouped.format(n));
export const counted = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
export const percent = (share) => `${grouped.format(100 * share)}%`;
export const roughly = (n) => (n == null ? NONE : compact.format(n));
export const moment = (time) => dated.format(new Date(time));
export const listed = (text) =>
  text
    .split(",")
    .map((word) => word.trim())
    .filter(Boolean);
export const spelled = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// With `beside`, a value that is tiny against that one is not worth an exponent.
export function figure(value, { beside = 0 } = {}) {
  if (value == null) return NONE;
  const size = Math.abs(value);
  if (size < 0.1 && Math.abs(beside) >= 0.1) return (size < 5e-5 ? 0 : value).toFixed(4);
  if (size >= 1e9 || (size > 0 && size < 1e-4)) return value.toExponential(3);
  if (size > 0 && size < 0.1) return value.toPrecision(4);
  return size >= 1000 ? grouped.format(Math.round(value)) : value.toFixed(size < 10 ? 4 : 2);
}

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds > 0 && seconds < 0.95) return `${Math.round(seconds * 1000) || "<1"} ms`;
  if (seconds < 9.95) return `${grouped.format(seconds)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  const [n, small, large] = whole < 3600 ? [whole, "s", "min"] : [Math.round(whole / 60), "min", "h"];
  return `${Math.floor(n / 60)} ${large}` + (n % 60 ? ` ${n % 60} ${small}` : "");
}

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(n || 1) / 10), 3);
  return `${grouped.format(n / 1024 ** power)} ${["bytes", "KiB", "MiB", "GiB"][power]}`;
}

export function shortened(text, most) {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
}
