import { connect } from "./api.js";
import { remembered } from "./storage.js";

export const keptToken = remembered("token");

// A sign-in link carries the token in its fragment, which no server sees. It must not stay in the address.
export function takeLink() {
  if (!location.hash.startsWith("#token=")) return null;
  const link = location.hash;
  history.replaceState(null, "", location.pathname);
  return link;
}

// `given` is a token or a link. One that the server refuses leaves the kept token alone.
export async function signIn(given) {
  const [, fragment] = given.split("#token=");
  const token = (fragment === undefined ? given : new URLSearchParams(`token=${fragment}`).get("token")).trim();
  if (!/^[ -~]+$/.test(token)) throw new Error("That is not a token. Paste the token itself, or the whole link.");
  await connect(token, {}).get("me");
  keptToken.set(token);
}
