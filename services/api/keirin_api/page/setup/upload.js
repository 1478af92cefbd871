// Sends a file, and goes to its dataset, where even a refusal can be put right.
import { formOf } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { dropzone } from "../core/dropzone.js";
import { bytes } from "../core/format.js";
import { href } from "../core/routes.js";
import { errorNotice } from "../core/widgets.js";

// The datasets that this tab has made, each with its file.
export const madeHere = new Map();

export const sendDataset = (api, fields, onProgress) =>
  api.upload("datasets", formOf(fields), { onProgress, headers: { Prefer: "respond-async" } });

// A browser cannot read a file that has changed since it was chosen, and reports that as a lost connection.
export async function isReadable(file) {
  return Boolean(
    await file
      ?.slice(0, 1)
      .arrayBuffer()
      .catch(() => null),
  );
}

export function uploader(api, { title, hint, onSent }) {
  const zone = dropzone({ title, hint, onFiles: ([file]) => send(file) });
  const [place, problems] = [h("div", zone), h("div")];

  async function send(file) {
    if (!(await isReadable(file))) {
      return fill(problems, errorNotice(new Error(`${file.name} has changed or moved. Choose it again.`)));
    }
    const [progress, status] = [h("progress", { "aria-label": "Upload" }), h("span.muted", "Sending…")];
    fill(place, h("div.dropzone.busy", h("strong", file.name), progress, status));
    fill(problems);
    try {
      const { id } = await sendDataset(api, { file }, (sent, total) => {
        progress.value = sent / total;
        fill(status, `Sent ${bytes(sent)} of ${bytes(total)}`);
      });
      madeHere.set(id, file);
      await onSent?.();
      location.assign(href("datasets", id));
    } catch (error) {
      fill(place, zone);
      fill(problems, errorNotice(error, h("button", { onclick: () => send(file) }, "Try again")));
    }
  }

  return h("div.stack.tight", place, problems);
}
