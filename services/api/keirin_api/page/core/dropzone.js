import { h } from "./dom.js";

// A place to drop files, which is also a button that opens the file picker.
export function dropzone({ title, hint, multiple = false, onFiles }) {
  const input = h("input.unseen", { type: "file", multiple, onchange: () => take(input.files) });
  const zone = h("label.dropzone", { ondragover: hover, ondragleave: hover, ondrop: drop }, [
    input,
    h("strong", title),
    h("span.muted", hint),
    h("span.button", { "aria-hidden": "true" }, multiple ? "Choose files" : "Choose a file"),
  ]);

  function hover(event) {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
  }

  function drop(event) {
    hover(event);
    take(event.dataTransfer.files);
  }

  function take(list) {
    const files = [...list];
    input.value = ""; // or choosing the same file again would be no change
    if (files.length) onFiles(files);
  }

  return zone;
}
