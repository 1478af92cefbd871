// A canvas that follows its size and the theme, with a tooltip.
import { fill, h } from "../core/dom.js";

// `draw(context, width, height)` paints, and may return a function of the pointer's x and y that gives what is
// there: its `title`, its `lines` and maybe an `href`. `onHover` hears that title.
export function surface({ label, height, draw, onHover }) {
  const canvas = h("canvas", { role: "img", "aria-label": label, onrepaint: repaint });
  const tooltip = h("div.tooltip", { hidden: true });
  const element = h("div.surface", { "--height": height && `${height}px` }, canvas, tooltip);
  let size = { width: 0, height: 0 };
  let [isOwed, probe, found] = [false, null, null];

  function repaint() {
    if (!isOwed) requestAnimationFrame(paint);
    isOwed = true;
  }

  function paint() {
    isOwed = false;
    if (!size.width || !size.height) return;
    const context = cleared(canvas, { ...size, font: `12px ${getComputedStyle(canvas).fontFamily}` });
    probe = draw(context, size.width, size.height);
  }

  function point({ type, offsetX: x, offsetY: y }) {
    found = type === "pointerleave" ? null : probe?.(x, y);
    tooltip.hidden = !found;
    canvas.classList.toggle("linked", Boolean(found?.href));
    onHover?.(found?.title ?? null);
    if (!found) return;
    fill(
      tooltip,
      h("strong", found.title),
      found.lines.filter(Boolean).map((line) => h("div", line)),
    );
    const left = x + 14 + tooltip.offsetWidth > size.width ? Math.max(x - 14 - tooltip.offsetWidth, 0) : x + 14;
    tooltip.style.translate = `${left}px ${Math.min(y + 10, size.height - tooltip.offsetHeight)}px`;
  }

  for (const type of ["pointermove", "pointerdown", "pointerleave"]) canvas.addEventListener(type, point);
  canvas.addEventListener("click", () => found?.href && location.assign(found.href));
  new ResizeObserver(([entry]) => {
    size = { width: entry.contentRect.width, height: entry.contentRect.height };
    paint();
  }).observe(element);
  return { element, repaint };
}

// The canvas's context, blank, in CSS pixels.
export function cleared(canvas, { width, height, font }, options) {
  const [wide, high] = [width, height].map((side) => Math.ceil(side * devicePixelRatio));
  if (canvas.width !== wide || canvas.height !== high) Object.assign(canvas, { width: wide, height: high });
  const context = canvas.getContext("2d", options);
  context.reset();
  context.scale(wide / width, high / height);
  return Object.assign(context, { font, lineJoin: "round", lineCap: "round", textBaseline: "middle" });
}
