// Reads server-sent events through fetch, because an EventSource cannot send a token.

const SILENCE_MS = 10_000; // the server writes every second, so this long a silence is a dead connection

// Passes on the events that follow `after`, a batch at a time. Returns when the stream ends, breaks or is not watched.
export async function readEvents(request, { after, signal, onOpen, onEvents }) {
  const reading = new AbortController();
  let watchdog;
  const expectMore = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => reading.abort(), SILENCE_MS);
  };
  try {
    expectMore();
    const response = await request({
      headers: { "Last-Event-ID": after },
      signal: AbortSignal.any([signal, reading.signal]),
    });
    onOpen();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    const next = async () => (await reader.read().catch(() => ({}))).value;
    let unfinished = "";
    for (let text = await next(); text !== undefined; text = await next()) {
      expectMore();
      const blocks = (unfinished + text).split("\n\n");
      unfinished = blocks.pop();
      onEvents(blocks.map(parsed).filter(Boolean));
      if (document.hidden) break; // a browser has six connections to a host, for all its tabs
    }
  } finally {
    clearTimeout(watchdog);
    reading.abort();
  }
}

function parsed(block) {
  const field = (name) =>
    block
      .split("\n")
      .find((line) => line.startsWith(`${name}: `))
      ?.slice(name.length + 2);
  const data = field("data");
  return data && { id: Number(field("id")), event: field("event"), data: JSON.parse(data) };
}
