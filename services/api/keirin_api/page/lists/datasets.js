// The datasets, each of which leads to a new race.
import { h } from "../core/dom.js";
import { NONE, capitalised, count, counted, moment } from "../core/format.js";
import { href } from "../core/routes.js";
import { badge, card, emptyState } from "../core/widgets.js";
import { usualActions } from "./actions.js";
import { cell, listing, record } from "./listing.js";

const NOUNS = { images: "images", audio: "sounds", files: "files" };

export function sizeOf({ status, kind, rows, columns, format }) {
  if (status !== "ready") return null;
  if (kind === "table") return `${counted(rows, "row")}, ${counted(columns.length, "column")}`;
  return `${count(rows)} ${format.text ? "texts" : NOUNS[kind]}`;
}

export function datasetsView(api) {
  function rowOf(dataset, refresh) {
    const { id, name, status, task, label, kind, created_at } = dataset;
    const cells = [
      cell("div.title", name, sizeOf(dataset)),
      h("div", badge(status)),
      cell("div.cut", task ? capitalised(task) : NONE, kind === "table" && `Label: ${label}`),
      cell("div.when", null, moment(created_at)),
    ];
    return record(href("datasets", id), cells, name, usualActions(api, "datasets", dataset, name, refresh));
  }

  const empty = emptyState("No datasets yet", h("a", { href: "#/" }, "Drop a file to make the first"));
  const hint = "Open one to start another race on it.";
  return {
    element: h(
      "div.stack.home",
      h("h1", "Datasets"),
      card("Uploaded", { hint }, listing(api, "datasets", { rowOf, empty }).element),
    ),
  };
}
