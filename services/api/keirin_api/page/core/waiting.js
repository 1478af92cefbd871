export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

// Calls `step` every so often while the view lives and is watched, until it returns false.
export async function repeat({ signal }, ms, step) {
  while (!signal.aborted && (await step()) !== false) {
    await sleep(ms);
    await untilVisible();
  }
}

// Wraps a task so that it never runs twice at once: calls made meanwhile become one more run.
export function oneAtATime(task) {
  let running = null;
  let queued = null;
  const run = () => {
    queued = null;
    running = task().finally(() => (running = null));
    return running;
  };
  return () => queued ?? (running ? (queued = running.then(run, run)) : run());
}
