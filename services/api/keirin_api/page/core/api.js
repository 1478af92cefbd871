// The HTTP API, for as long as one view lives. Paths are relative to /v1.
import { readEvents } from "./events.js";

const UNREACHABLE = "The server cannot be reached.";
const PATIENCE_MS = 30_000; // a connection that dies without a word must not stall the polling

class ApiError extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }

  get isPassing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

export function connect(token, { signal, onRefused }) {
  const authorization = `Bearer ${token}`;
  const url = (path) => new URL(`v1/${path}`, document.baseURI).href;

  function refusal(status, text) {
    const error = new ApiError(detailOf(text) ?? `The server answered with status ${status}.`, status);
    if (status === 401 && !signal?.aborted) onRefused?.(error);
    return error;
  }

  async function request(path, { headers, ...options } = {}) {
    const sent = { signal, cache: "no-store", headers: { authorization, ...headers }, ...options };
    const response = await reaching(fetch(url(path), sent));
    if (!response.ok) throw refusal(response.status, await reaching(response.text()));
    return response;
  }

  const json = async (path, options) => reaching((await request(path, options)).json());

  // Only XMLHttpRequest tells how much of a body has left.
  function upload(path, form, onProgress) {
    return new Promise((resolve, reject) => {
      const sending = new XMLHttpRequest();
      sending.open("POST", url(path));
      sending.setRequestHeader("Authorization", authorization);
      sending.upload.onprogress = (event) => onProgress?.(event.loaded, event.total);
      sending.onerror = sending.onabort = () => reject(new ApiError(UNREACHABLE));
      sending.onload = () => {
        if (sending.status < 300) resolve(sending.response);
        else reject(refusal(sending.status, sending.response));
      };
      signal?.addEventListener("abort", () => sending.abort());
      sending.send(form);
    }).then(JSON.parse);
  }

  async function save(path, name) {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await reaching((await request(path)).blob()));
    link.download = name;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  return {
    isLive: true,
    signal,
    url,
    upload,
    save,
    get: (path) => json(path, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)].filter(Boolean)) }),
    has: () => true,
    post: (path, body = {}) =>
      json(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) }),
    delete: (path) => request(path, { method: "DELETE" }),
    events: (path, options) => readEvents((sent) => request(path, sent), { signal, ...options }),
  };
}

async function reaching(answer) {
  try {
    return await answer;
  } catch {
    throw new ApiError(UNREACHABLE);
  }
}

function detailOf(text) {
  try {
    return JSON.parse(text).detail;
  } catch {
    return null; // a proxy's own error page
  }
}
