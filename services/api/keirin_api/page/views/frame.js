// What surrounds every view.
import { fill, h, svg } from "../core/dom.js";
import { themeSwitch } from "../core/theme.js";

// Returns the function that shows a view.
export function frame({ home, nav, actions }) {
  const mark = svg("svg", { viewBox: "0 0 32 32", "aria-hidden": "true" }, [
    svg("rect", { x: 3, y: 9, width: 26, height: 16, rx: 8 }),
    svg("circle", { cx: 23, cy: 9, r: 5.5 }),
  ]);
  const main = h("main", { tabindex: -1 });
  const bar = h("div", h("a.brand", { href: home }, mark, "Keirin"), nav, h("div.tools", actions, themeSwitch()));
  document.body.append(h("header.top", bar), main);
  // Or the browser would leave the page for a file that misses its dropzone.
  for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());

  return (element) => {
    document.title = "Keirin";
    fill(main, element);
    (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
    scrollTo(0, 0);
  };
}
