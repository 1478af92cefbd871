import { fill, h } from "./dom.js";

// A place to drop files, which is also a button that opens the file picker.
export function dropzone({ title, hint, multiple = false, onFiles }) {
  const input = h("input.unseen", { type: "file", multiple, onchange: () => take(input.files) });
  const refusal = h("span.mistaken", { role: "status" });
  const zone = h("label.dropzone", { ondragover: hover, ondragleave: hover, ondrop: drop }, [
    input,
    h("strong", title),
    h("span.muted", hint),
    refusal,
    h("span.button", { "aria-hidden": "true" }, multiple ? "Choose files" : "Choose a file"),
  ]);

  function hover(event) {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
  }

  function drop(event) {
    hover(event);
    const { files, items } = event.dataTransfer;
    if ([...items].some((item) => item.webkitGetAsEntry()?.isDirectory))
      fill(refusal, "That is a folder. Zip it first.");
    else if (files.length > 1 && !multiple) fill(refusal, "Drop one file at a time.");
    else take(files);
  }

  function take(list) {
    const files = [...list];
    fill(refusal);
    input.value = ""; // or choosing the same file again would be no change
    if (files.length) onFiles(files);
  }

  return zone;
}
