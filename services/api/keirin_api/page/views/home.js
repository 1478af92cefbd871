// A place to drop data, and the jobs so far.
import { h } from "../core/dom.js";
import { card } from "../core/widgets.js";
import { jobList } from "../lists/jobs.js";
import { uploader } from "../setup/upload.js";

export function homeView(api) {
  const heading = h("div", h("h1", "Start a race"), h("p.muted", "Labelled data in, best model out."));
  const zone = uploader(api, {
    title: "Drop a table or a zip",
    hint: "CSV, Excel, Parquet or JSON Lines; or an archive with a folder of images, sounds or texts for each class",
  });
  return { element: h("div.stack.home", heading, zone, card("Jobs", {}, jobList(api).element)) };
}
