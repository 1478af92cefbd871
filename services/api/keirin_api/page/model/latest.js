// A place for the answer to the latest of several requests. An earlier one is stopped, and can never show.
import { fill, h } from "../core/dom.js";
import { errorNotice, spinner } from "../core/widgets.js";

export function latestAnswer(placeholder) {
  const content = h("div.stack", placeholder);
  const outdated = h("p.caution", { hidden: true }, "The input has changed since this answer.");
  const element = h("div.stack.latest", { "aria-live": "polite" }, outdated, content);
  let request = null;

  // `answer` gets a signal that tells it to stop, and resolves to what is shown.
  async function show(waiting, answer) {
    request?.abort();
    const { signal } = (request = new AbortController());
    outdated.hidden = true;
    fill(content, spinner(waiting));
    element.scrollIntoView({ block: "nearest" });
    const shown = await answer(signal).catch(errorNotice);
    if (!signal.aborted) fill(content, shown);
  }

  return { element, show, outdate: () => (outdated.hidden = request === null) };
}
