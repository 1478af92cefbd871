// A list of jobs that keeps itself up to date.
import { arrange, h, refilling } from "../core/dom.js";
import { NONE, duration, figure, metricName, moment } from "../core/format.js";
import { href, path } from "../core/routes.js";
import { oneAtATime, repeat } from "../core/waiting.js";
import { badge, notice, spinner } from "../core/widgets.js";
import { hasEnded } from "../race/standings.js";

const POLL_MS = 2000;

export function jobList(api, { load, empty, titleOf }) {
  const [list, state] = [h("ul.jobs"), h("div", spinner("Loading…"))];
  const showState = refilling(state, (problem, isEmpty) => (problem ? notice("error", problem) : isEmpty && empty));
  const [rows, names] = [new Map(), new Map()];

  function nameOf(job) {
    if (job.function) return job.function;
    if (!names.has(job.dataset)) names.set(job.dataset, datasetName(api, job));
    return names.get(job.dataset);
  }

  function rowOf(job, title) {
    if (!rows.has(job.id)) {
      const link = h("a");
      rows.set(job.id, { link, element: h("li", link), show: refilling(link, summary) });
    }
    const { link, element, show } = rows.get(job.id);
    link.href = href("jobs", job.id, job.model || (job.function && job.winner) ? "winner" : "race");
    show(job, title);
    return element;
  }

  const refresh = oneAtATime(async () => {
    try {
      const jobs = await load();
      const titles = await Promise.all(jobs.map(async (job, i) => titleOf?.(i) ?? nameOf(job)));
      arrange(
        list,
        jobs.map((job, i) => rowOf(job, titles[i])),
      );
      showState(null, jobs.length === 0);
    } catch (error) {
      names.clear();
      showState(error.message);
    }
  });

  repeat(api, POLL_MS, refresh);
  return { element: h("div", state, list), refresh };
}

export async function datasetName(api, { dataset }) {
  try {
    if (dataset) return (await api.get(path("datasets", dataset))).name;
  } catch (error) {
    if (error.status !== 404) throw error;
  }
  return "A deleted dataset";
}

function summary(job, title) {
  const { winner, metric } = job;
  const part = winner?.test?.[metric] != null ? "test" : "validation";
  const cell = (selector, main, note) => h(selector, h("div", main), h("small", note));
  return [
    cell("div.title", title, job.label ? `Label: ${job.label}` : job.id),
    h("div", badge(job.status)),
    winner
      ? cell("div", figure(winner[part][metric]), `${metricName(metric)}, ${part}`)
      : cell("div.muted", NONE, hasEnded(job) ? "No winner" : "No winner yet"),
    cell("div.when", duration(job.seconds), moment(job.created_at)),
  ];
}
