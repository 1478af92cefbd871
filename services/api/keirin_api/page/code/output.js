// What a user's own code has printed for one definition, its traceback included.
import { h, setText } from "../core/dom.js";
import { card } from "../core/widgets.js";

export function outputCard(standings, name) {
  const text = h("pre.output", { tabindex: 0, role: "log", "aria-label": "Output", "aria-live": "off" });
  const element = card("Output", { name: "output" }, text);
  let followsEnd = true;

  function update() {
    const output = standings.definitions.get(name)?.output ?? "";
    element.hidden = !output;
    setText(text, output);
    if (followsEnd) text.scrollTop = text.scrollHeight;
  }

  text.addEventListener("scroll", () => (followsEnd = text.scrollHeight - text.scrollTop - text.clientHeight < 8));
  new ResizeObserver(update).observe(text); // it has no height to scroll in until it is shown
  update();
  return { element, update };
}
