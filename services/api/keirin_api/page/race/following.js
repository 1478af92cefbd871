// Keeps a race's standings up to date: from its events, and from the records that events do not cover.
import { path } from "../core/routes.js";
import { oneAtATime, repeat, sleep, untilVisible } from "../core/waiting.js";
import { hasEnded, withTrueStatus } from "./standings.js";

const POLL_MS = 1000;
const DEFINITIONS_A_POLL = 100; // no event has their times, so they are listed again, and many of them less often
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;

// `onConnection` hears whether the server is in reach, and `onError` of a failure that waiting will not mend.
// Once the definitions are listed, it returns a function that fetches the records at once.
export async function follow(api, standings, { onChange, onConnection, onError }) {
  const job = path("jobs", standings.job.id);
  const trains = () => standings.job.children.length === 0;
  const unlessPassing = (error) => error.isPassing || onError(error);
  let [seen, hasSeenEnd, isSettled] = [0, false, hasEnded(standings.job)];
  let nPollsBehind = 0;

  async function list(from) {
    for (let page, position = from; trains() && page?.next !== null; position += page.items.length) {
      page = await api.get(`${job}/definitions?limit=1000${position ? `&cursor=${position - 1}` : ""}`);
      standings.list(page.items, position);
    }
  }

  const refresh = oneAtATime(async () => {
    const before = standings.job;
    const after = (standings.job = withTrueStatus(await api.get(job)));
    if (nPollsBehind || before.epochs_trained !== after.epochs_trained) nPollsBehind++;
    const hasGrown = before.searched?.definitions !== after.searched?.definitions;
    if (hasEnded(after)) {
      await list(0);
      isSettled = true;
    } else {
      if (nPollsBehind * DEFINITIONS_A_POLL > standings.nListed) await list((nPollsBehind = 0));
      else if (hasGrown || standings.nListed < (standings.definitions.size || 1)) await list(standings.nListed);
      standings.noteWorkers((await api.get("workers?limit=1000")).items);
    }
    onChange();
  });

  function onEvents(events) {
    for (const event of events) {
      standings.apply(event);
      seen = event.id;
      if (event.event === "job.status") hasSeenEnd = hasEnded(event.data);
    }
    const isNews = ({ event, data }) => event === "job.status" && data.status !== standings.job.status;
    if (api.isLive && !isSettled && events.some(isNews)) refresh().catch(unlessPassing);
    if (events.length) onChange();
  }

  async function stream() {
    let delay = FIRST_RETRY_MS;
    const onOpen = () => {
      delay = FIRST_RETRY_MS;
      onConnection(true);
    };
    while (!api.signal.aborted) {
      try {
        await api.events(`${job}/events`, { after: seen, onOpen, onEvents });
      } catch (error) {
        if (!error.isPassing) return onError(error);
      }
      if (hasSeenEnd || !api.isLive) return;
      if (!document.hidden) onConnection(false);
      await sleep(delay);
      await untilVisible();
      delay = Math.min(delay * 2, LONGEST_RETRY_MS);
    }
  }

  async function poll() {
    if (isSettled) return false;
    try {
      await refresh();
    } catch (error) {
      unlessPassing(error);
      return error.isPassing === true;
    }
  }

  await list(0);
  stream();
  if (api.isLive) repeat(api, POLL_MS, poll);
  return refresh;
}
