// A place to drop data, and the jobs so far.
import { fill, h } from "../core/dom.js";
import { dropzone } from "../core/dropzone.js";
import { bytes } from "../core/format.js";
import { href } from "../core/routes.js";
import { card, emptyState, field, notice } from "../core/widgets.js";
import { jobList } from "./job-list.js";

const PAGE = 20;

export function homeView(api) {
  const more = h("button", { hidden: true, onclick: showMore }, "Show more");
  const empty = emptyState("No jobs yet", "Drop a table or a zip above to start the first race.");
  let limit = PAGE;
  const jobs = jobList(api, { load, empty });

  async function load() {
    const page = await api.get(`jobs?limit=${limit}`);
    more.hidden = page.next === null || limit === 1000;
    return page.items.filter((job) => job.parent === null);
  }

  function showMore() {
    limit = Math.min(limit * 2, 1000);
    jobs.refresh();
  }

  const heading = h("div", h("h1", "Start a race"), h("p.muted", "Labelled data in, best model out."));
  return { element: h("div.stack.home", heading, uploader(api), card("Jobs", {}, jobs.element, h("div", more))) };
}

function uploader(api) {
  const label = h("input", { placeholder: "the last column", autocomplete: "off" });
  const test = h("input", { type: "file" });
  const encoding = h("input", { placeholder: "detected", autocomplete: "off" });
  const options = h("details", h("summary", "Options"), [
    h("div.fields", [
      field("Label", label, "For a table. You can also pick it in the next step."),
      field("Your own test part", test, "Without one, a fifth is held back."),
      field("Encoding", encoding, "Such as cp1250, for a table whose letters come out wrong."),
    ]),
  ]);
  const zone = dropzone({
    title: "Drop a table or a zip",
    hint: "CSV, Excel, Parquet or JSON Lines; or an archive with a folder of images or files for each class",
    onFiles: ([file]) => send(file),
  });
  const [place, problems] = [h("div", zone), h("div")];

  async function send(file) {
    const form = new FormData();
    form.append("file", file);
    if (label.value) form.append("label", label.value);
    if (encoding.value) form.append("encoding", encoding.value);
    if (test.files.length) form.append("test", test.files[0]);
    const [progress, status] = [h("progress", { "aria-label": "Upload" }), h("span.muted", "Sending…")];
    fill(place, h("div.dropzone.busy", h("strong", file.name), progress, status));
    fill(problems);
    try {
      const dataset = await api.upload("datasets", form, (sent, total) => {
        if (sent < total) progress.value = sent / total;
        else progress.removeAttribute("value");
        fill(status, sent < total ? `Sent ${bytes(sent)} of ${bytes(total)}` : "Reading it…");
      });
      location.assign(href("datasets", dataset.id));
    } catch (error) {
      fill(place, zone);
      fill(
        problems,
        notice("error", h("span", error.message), h("button", { onclick: () => send(file) }, "Try again")),
      );
      options.open ||= error.status === 422; // the label may be what it objects to
    }
  }

  return h("div.stack.tight", place, problems, options);
}
