import { remembered } from "./storage.js";

const token = remembered("token");

export const keepToken = token.set;
export const forgetToken = () => token.set(null);

// A sign-in link carries the token in its fragment, which no server sees. It must not stay in the address.
export function takeToken() {
  if (location.hash.startsWith("#token=")) {
    token.set(new URLSearchParams(location.hash.slice(1)).get("token") || null);
    history.replaceState(null, "", location.pathname);
  }
  return token.get();
}
