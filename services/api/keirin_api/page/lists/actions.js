// Renaming and deleting a job, a dataset or a model.
import { ask } from "../core/dialog.js";
import { h } from "../core/dom.js";
import { listed } from "../core/format.js";
import { path } from "../core/routes.js";
import { field } from "../core/widgets.js";

const LOSSES = {
  jobs: ["job", "It stops, and its race and any parts go for good. Its model and its dataset stay."],
  datasets: ["dataset", "Its rows or files go for good. Its jobs and models stay."],
  models: ["model", "It goes for good. Its job stays."],
};

export function askName(api, collection, { id, name, tags }, onDone) {
  const input = h("input", { value: name, autofocus: true, autocomplete: "off" });
  const tagInput = tags && h("input", { value: tags.join(", "), autocomplete: "off" });

  async function onConfirm() {
    const hasNewTags = tags && tagInput.value !== tagInput.defaultValue;
    await api.patch(path(collection, id), {
      name: input.value.trim() || null,
      ...(hasNewTags && { tags: listed(tagInput.value) }),
    });
    onDone();
  }

  const content = [field("Name", input), tags && field("Tags", tagInput, "With commas between")];
  ask(api, { title: `Rename this ${LOSSES[collection][0]}`, content, confirm: "Save", onConfirm });
}

export function askToDelete(api, collection, id, title, onDone) {
  const [noun, text] = LOSSES[collection];
  const onConfirm = () => api.delete(path(collection, id)).then(onDone);
  ask(api, {
    title: `Delete “${title}”?`,
    text,
    confirm: `Delete the ${noun}`,
    refuse: "Keep it",
    isDangerous: true,
    onConfirm,
  });
}

export const usualActions = (api, collection, one, title, onDone) => ({
  Rename: () => askName(api, collection, one, onDone),
  Delete: () => askToDelete(api, collection, one.id, title, onDone),
});
