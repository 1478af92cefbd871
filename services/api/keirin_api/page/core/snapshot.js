// Stands in for the API in report.html, with the answers that it gave when the report was made.
export function recorded({ answers, events }) {
  const byPath = new Map(Object.entries(answers));
  const key = (path) => decodeURIComponent(path.split("?")[0]);
  return {
    isLive: false,
    signal: new AbortController().signal,
    has: (path) => byPath.has(key(path)),
    async get(path) {
      if (!byPath.has(key(path))) throw new Error("This report does not hold that.");
      return byPath.get(key(path));
    },
    async events(_path, { onOpen, onEvents }) {
      onOpen();
      onEvents(events);
    },
  };
}
