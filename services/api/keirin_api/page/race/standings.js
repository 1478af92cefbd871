// What is known of a race: its records, with its events laid over them. Nothing here does I/O.
import { series } from "../core/theme.js";

const LIVE = new Set(["waiting", "training"]);
const MOST_OUTPUT = 100_000; // characters of a definition, the latest
const UNENDED = new Set(["queued", "running", "paused"]);

const isLive = (definition) => LIVE.has(definition.status);

export const isOut = (definition) => !isLive(definition) && definition.status !== "completed";
export const hasEnded = (job) => !UNENDED.has(job.status);

// A part may have been paused or resumed by itself, and then the whole does as its parts do.
export function withTrueStatus(job) {
  const statuses = (job.parts ?? []).filter((part) => !hasEnded(part)).map((part) => withTrueStatus(part).status);
  if (hasEnded(job) || !statuses.length) return job;
  const inTurn = job.parts[0].stage ? statuses.slice(0, 1) : statuses;
  if (inTurn.every((status) => status === "paused")) return { ...job, status: "paused" };
  return inTurn.includes("running") ? { ...job, status: "running" } : job;
}

export class Standings {
  job = null;
  dataset = null;
  wholes = []; // the job that this one is a part of, and that job's, as they were when the view opened
  definitions = new Map();
  families = [];
  chunks = [];
  warnings = [];
  workers = null;
  nListed = 0;
  #clockOffset = -Infinity;

  // `records` are those from this position on.
  list(records, position) {
    for (const record of records) {
      const definition = this.#named(record.name);
      const isStale = isLive(record) && (record.epoch < definition.epoch || !isLive(definition));
      const { status, reason, epoch, score, merit } = isStale ? definition : record;
      Object.assign(definition, record, { status, reason, epoch, score, merit });
      definition.position = position++;
      if (!this.families.includes(record.family)) this.families.push(record.family);
    }
    this.nListed = Math.max(this.nListed, position);
  }

  // Events are read from the first on, so one may be older than the record that it is about.
  apply({ event, data }) {
    if (event === "job.warning") this.warnings.push(data.message);
    else if (event === "definition.status") this.#applyStatus(this.#named(data.name), data);
    else if (event === "definition.epoch") this.#applyEpoch(this.#named(data.name), data);
    else if (event === "definition.output") this.#applyOutput(this.#named(data.name), data);
    else if (event === "chunk.done") this.#applyChunk(data);
  }

  noteWorkers(workers) {
    this.workers = workers;
    for (const { seen_at } of workers) this.#noteClock((new Date(seen_at) - new Date(this.job.created_at)) / 1000);
  }

  // Seconds since the job was created, by the server's clock: the browser's may be set otherwise.
  get now() {
    return Math.max(performance.now() / 1000 + this.#clockOffset, 0);
  }

  // Best first, as report.csv has them. Those with a score also get their `rank`.
  ranked() {
    const winner = this.job.winner?.name;
    const isRanked = ({ score, status }) => score != null && status !== "failed";
    const cost = (one) => (one.name === winner ? -Infinity : isRanked(one) ? -one.merit : Infinity);
    const ranked = [...this.definitions.values()].sort((a, b) => cost(a) - cost(b) || a.position - b.position);
    ranked.forEach((definition, i) => (definition.rank = isRanked(definition) ? i + 1 : null));
    return ranked;
  }

  // Colour tells families apart or, where there is only one, definitions.
  colourOf({ family, position }) {
    if (family === undefined) return "muted";
    return series(this.families.length > 1 ? this.families.indexOf(family) : position);
  }

  #named(name) {
    if (!this.definitions.has(name)) {
      const blank = { status: "waiting", reason: null, epoch: 0, score: null, seconds: 0 };
      this.definitions.set(name, { name, position: this.definitions.size, curve: [], output: "", ...blank });
    }
    return this.definitions.get(name);
  }

  #applyStatus(definition, { status, reason, epoch }) {
    const isStale = LIVE.has(status) && (epoch < definition.epoch || !isLive(definition));
    if (isStale || status === definition.status) return;
    Object.assign(definition, { status, reason, endedAt: LIVE.has(status) ? undefined : performance.now() });
  }

  #applyEpoch(definition, { epoch, score, merit = definition.merit, train_loss, validation_loss, validation }) {
    const { curve } = definition;
    while (curve.at(-1)?.epoch >= epoch) curve.pop(); // trained again, after a lost checkpoint
    curve.push({ epoch, train_loss, validation_loss, validation });
    if (epoch >= definition.epoch) Object.assign(definition, { epoch, score, merit });
  }

  #applyOutput(definition, { text }) {
    definition.output = `${definition.output}${text}\n`.slice(-MOST_OUTPUT);
  }

  #applyChunk(chunk) {
    this.chunks.push(chunk);
    this.#noteClock(chunk.ended);
  }

  #noteClock(passed) {
    this.#clockOffset = Math.max(this.#clockOffset, passed - performance.now() / 1000);
  }
}
