// The HTTP API, for as long as one view lives. Paths are relative to /v1.
import { readEvents } from "./events.js";
import { saveAs } from "./saving.js";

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

  const withBody = (method) => (path, body, headers) =>
    json(path, {
      method,
      headers: { "Content-Type": "application/json", ...headers },
      body: JSON.stringify(body ?? {}),
    });

  // Only XMLHttpRequest tells how much of a body has left. `stop` is a signal that ends this request alone.
  function upload(path, form, { onProgress, headers, stop } = {}) {
    return new Promise((resolve, reject) => {
      const sending = new XMLHttpRequest();
      sending.open("POST", url(path));
      for (const header of Object.entries({ authorization, ...headers })) sending.setRequestHeader(...header);
      sending.upload.onprogress = (event) => onProgress?.(event.loaded, event.total);
      sending.onerror = sending.onabort = () => reject(new ApiError(UNREACHABLE));
      sending.onload = () => {
        if (sending.status < 300) resolve(sending.response);
        else reject(refusal(sending.status, sending.response));
      };
      for (const one of [signal, stop]) one?.addEventListener("abort", () => sending.abort());
      sending.send(form);
    }).then(JSON.parse);
  }

  return {
    isLive: true,
    signal,
    url,
    upload,
    save: async (path, name) => saveAs(name, await reaching((await request(path)).blob())),
    get: (path) => json(path, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)].filter(Boolean)) }),
    has: () => true,
    post: withBody("POST"),
    put: withBody("PUT"),
    patch: withBody("PATCH"),
    delete: (path) => request(path, { method: "DELETE" }),
    events: (path, options) => readEvents((sent) => request(path, sent), { signal, ...options }),
  };
}

// A list gives a field for each of its items, and null gives none.
export function formOf(fields) {
  const form = new FormData();
  for (const [key, given] of Object.entries(fields)) for (const value of [given ?? []].flat()) form.append(key, value);
  return form;
}

// The record, or null if it has been deleted.
export async function unlessDeleted(api, collection, id) {
  try {
    return id ? await api.get(`${collection}/${id}`) : null;
  } catch (error) {
    if (error.status !== 404) throw error;
    return null;
  }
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
