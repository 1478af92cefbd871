// How an upload was read, and the choices that start a race on it.
import { ask } from "../core/dialog.js";
import { fill, h } from "../core/dom.js";
import { inPageWords } from "../core/messages.js";
import { href, path } from "../core/routes.js";
import { sleep } from "../core/waiting.js";
import { card, errorNotice, field, loading, notice, spinner, warningNotices } from "../core/widgets.js";
import { sizeOf } from "../lists/datasets.js";
import { columnCard } from "./columns.js";
import { Draft } from "./draft.js";
import { findingCards, partFacts } from "./findings.js";
import { raceForm } from "./race-form.js";
import { labelOf, readingControls } from "./reading.js";
import { isReadable, madeHere, sendDataset, uploader } from "./upload.js";

const LONGEST_POLL_MS = 1000;
const MOST_OPEN_WARNINGS = 6;

export function setupView(api, id) {
  const load = async () => setup(api, await onceRead(api, id), (replacement) => (id = replacement));
  return { element: loading(load, h("div.stack"), "Reading it…"), currentId: () => id };
}

// The dataset, ready or failed, with its `preview`.
async function onceRead(api, id) {
  for (let delay = 50; ; delay = Math.min(1.5 * delay, LONGEST_POLL_MS)) {
    const dataset = await api.get(path("datasets", id));
    if (dataset.status !== "preparing") return { ...dataset, preview: await api.get(path("datasets", id, "preview")) };
    await sleep(delay);
  }
}

// Each choice leaves a dataset behind. One that this tab made goes, unless a job has used it.
async function discard(api, id) {
  if (!madeHere.delete(id)) return;
  const { items } = await api.get("jobs?limit=100");
  if (!items.some((job) => job.dataset === id)) await api.delete(path("datasets", id));
}

function setup(api, dataset, onReplaced) {
  const draft = new Draft(dataset.id, dataset.preview.options.drop);
  const [heading, state, reading] = [h("div.subject"), h("div.floating"), h("div.stack")];
  const race = raceForm(draft, { onStart });
  let rereading = Promise.resolve(true);

  function show(focused) {
    const { status, preview, warnings = [] } = dataset;
    const wasOpen = reading.querySelector("details.more")?.open;
    const scrolled = reading.querySelector("[data-card=columns] .scroller")?.scrollTop;
    fill(
      heading,
      h("a", { href: href("datasets") }, "← Datasets"),
      h("h1", dataset.name),
      h("p.muted", sizeOf(dataset)),
    );
    fill(reading, [
      status === "failed" &&
        notice("error", h("span", h("strong", "It cannot be used as it is. "), inPageWords(dataset.error))),
      warningNotices(warnings, MOST_OPEN_WARNINGS),
      card(
        "How it is read",
        {},
        readingControls(dataset, { reread, recode, wasOpen }),
        status === "ready" && partFacts(dataset),
      ),
      preview.columns && columnCard(dataset, draft, reread),
      status === "ready" ? findingCards(dataset) : uploader(api, replacement),
    ]);
    race.show(dataset);
    reading.querySelector("[data-card=columns] .scroller")?.scrollTo(0, scrolled);
    [...reading.querySelectorAll("[name]")].find(({ name }) => name === focused)?.focus({ preventScroll: true });
  }

  const replacement = {
    title: "Or mend the file, and drop it again",
    hint: "It takes the place of this one",
    onSent: () => discard(api, dataset.id).catch(() => {}),
  };

  // A dataset never changes, so each choice makes another.
  async function replace(fields) {
    const [replaced, { id }] = [dataset.id, await sendDataset(api, fields)];
    madeHere.set(id, fields.file ?? madeHere.get(replaced));
    dataset = await onceRead(api, id);
    Object.assign(draft, { id, dropped: new Set(dataset.preview.options.drop) }).save();
    history.replaceState(null, "", href("datasets", id));
    onReplaced(id);
    await discard(api, replaced).catch(() => {}); // it is only clutter, and the list can delete it
  }

  // Each of the `steps` gives the fields of a dataset. It resolves to whether the last is ready.
  function inTurn(steps) {
    rereading = rereading.then(async () => {
      const focused = document.activeElement.name;
      fill(state, notice("info", spinner("Reading it again…")));
      reading.inert = true;
      try {
        for (const step of steps) await replace(step());
        fill(state);
        return dataset.status === "ready";
      } catch (error) {
        fill(state, errorNotice(error));
        return false;
      } finally {
        reading.inert = false;
        show(focused);
      }
    });
    return rereading;
  }

  function derivedBy(changes) {
    const { columns, options } = dataset.preview;
    if (!columns) return { from: dataset.id, ...changes };
    const { kinds = options.kinds, ...others } = changes;
    const label = changes.label ?? labelOf(dataset);
    const listed = (items) => (items.length ? items : ""); // an empty field takes back what the last one had
    const freed = ["weight", "group", "order_by"].filter((key) => options[key] === label).map((key) => [key, ""]);
    const drop = listed([...draft.dropped].filter((name) => name !== label));
    const kind = listed(
      Object.entries(kinds).flatMap(([name, kind]) => (kind && name !== label ? `${name}=${kind}` : [])),
    );
    return { from: dataset.id, drop, kind, ...Object.fromEntries(freed), ...others };
  }

  const reread = (...changes) => inTurn(changes.map((some) => () => derivedBy(some)));

  // A table that has been read is kept as text, so another encoding takes its file again.
  async function recode(encoding) {
    if (!dataset.preview.columns) return reread({ encoding });
    const resend = (file) => inTurn([() => ({ file, encoding })]);
    if (await isReadable(madeHere.get(dataset.id))) return resend(madeHere.get(dataset.id));
    const input = h("input", { type: "file", required: true });
    const [title, text] = ["Choose the file again", "Another encoding has to start from the file itself."];
    ask(api, {
      title,
      text,
      content: field("File", input),
      confirm: "Read it",
      onConfirm: () => resend(input.files[0]),
    });
  }

  // `specOf` is only called once the dataset is the one to race on.
  async function onStart(specOf, foldsBelow) {
    const wasBusy = reading.inert;
    if (!(await rereading) && wasBusy) return;
    const { drop, folds_below } = dataset.preview.options;
    const hasUnticked = drop.length !== draft.dropped.size || drop.some((name) => !draft.dropped.has(name));
    const needsFolds = foldsBelow > folds_below && dataset.rows >= folds_below;
    if (dataset.kind === "table" && (hasUnticked || needsFolds)) {
      if (!(await reread(needsFolds ? { folds_below: foldsBelow } : {}))) return;
    }
    const spec = { dataset: dataset.id, ...specOf() };
    const job = await api.post("jobs", spec, { "Idempotency-Key": draft.keyFor(spec) });
    Object.assign(draft, { sent: null }).save();
    location.assign(href("jobs", job.id, "race"));
  }

  show();
  return [heading, state, h("div.setup", reading, card("The race", {}, race.element))];
}
