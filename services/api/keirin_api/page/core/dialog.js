// Asks before something is done.
import { h } from "./dom.js";
import { attempt } from "./widgets.js";

// The dialog stays, with the reason, if `onConfirm` fails. It goes when the view does.
export function ask(api, { title, text, content, confirm, refuse = "Not now", isDangerous = false, onConfirm }) {
  const problems = h("div");
  const onsubmit = attempt(problems, async () => {
    await onConfirm();
    dialog.close();
  });
  const dialog = h("dialog.card", { "aria-label": title, onclose: () => dialog.remove() }, [
    h("form.stack", { onsubmit }, [
      h("div", h("h2", title), text && h("p.muted", text)),
      content,
      problems,
      h("div.tools", [
        h("button", { type: "button", onclick: () => dialog.close() }, refuse),
        h(isDangerous ? "button.danger" : "button.primary", confirm),
      ]),
    ]),
  ]);
  api.signal.addEventListener("abort", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
