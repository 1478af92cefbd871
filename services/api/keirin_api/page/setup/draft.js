// What has been chosen for a dataset and not yet sent. It outlasts a reload.
import { remembered } from "../core/storage.js";

const MOST_DRAFTS = 20;

const stored = remembered("drafts");
const all = () => JSON.parse(stored.get() ?? "[]");

export const forgetDrafts = () => stored.set(null);

export class Draft {
  constructor(id, dropped) {
    const kept = all().find((one) => one.id === id) ?? { dropped };
    this.id = id;
    this.dropped = new Set(kept.dropped);
    this.directions = new Map(kept.directions);
    this.fields = kept.fields ?? {};
    this.sent = kept.sent ?? null;
  }

  save() {
    const own = { ...this, dropped: [...this.dropped], directions: [...this.directions] };
    stored.set(JSON.stringify([own, ...all().filter(({ id }) => id !== this.id)].slice(0, MOST_DRAFTS)));
  }

  // The same for the same spec until its answer has come, so that a second press starts no second job.
  keyFor(spec) {
    const body = JSON.stringify(spec);
    if (this.sent?.body !== body) this.sent = { body, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    this.save();
    return this.sent.key;
  }
}
