// The crowded part of a chart. It is painted aside, a slice in each frame, so that no frame is long.
import { colour } from "../core/theme.js";
import { cleared } from "./surface.js";

const REST_MS = 60; // for each slice that a painting took, before the next painting

// `paint(context, width, height)` is a generator that yields between slices, and returns what it has laid out.
export function backdrop(paint, repaint) {
  let [shown, aside] = [0, 1].map(() => ({ canvas: document.createElement("canvas") }));
  let [isStale, isResting] = [false, false];

  function begin(key, width, height, font) {
    const context = cleared(aside.canvas, { width, height, font }, { willReadFrequently: true });
    aside = { canvas: aside.canvas, key, context, slices: paint(context, width, height), nSlices: 0 };
    isStale = false;
  }

  function step() {
    const { done, value } = aside.slices.next();
    if (!done) {
      aside.nSlices++;
      aside.context.getImageData(0, 0, 1, 1); // or the browser would put all the work off until the last slice
      return;
    }
    isResting = aside.nSlices > 0;
    if (isResting) setTimeout(wake, aside.nSlices * REST_MS);
    [shown, aside] = [{ canvas: aside.canvas, key: aside.key, layout: value }, { canvas: shown.canvas }];
  }

  function wake() {
    isResting = false;
    if (isStale) repaint();
  }

  // Copies the latest whole painting, and returns its layout. One of another size, theme or `variant` will not do.
  function draw(context, width, height, variant) {
    const key = [width, height, devicePixelRatio, colour("card"), variant].join();
    if (shown.key !== key || (isStale && !isResting && !aside.slices)) begin(key, width, height, context.font);
    if (aside.slices) step();
    while (shown.key !== key) step();
    if (aside.slices || (isStale && !isResting)) repaint();
    context.drawImage(shown.canvas, 0, 0, width, height);
    return shown.layout;
  }

  function outdate() {
    isStale = true;
    if (!isResting) repaint();
  }

  return { draw, outdate };
}

// Lets what is drawn next stand out.
export function veil(context, { left, top, right, bottom }) {
  Object.assign(context, { fillStyle: colour("card"), globalAlpha: 0.7 });
  context.fillRect(left, top, right - left + 6, bottom - top);
  context.globalAlpha = 1;
}

export function drawNote(context, width, height, text) {
  Object.assign(context, { fillStyle: colour("muted"), textAlign: "center" });
  context.fillText(text, width / 2, height / 2);
}
