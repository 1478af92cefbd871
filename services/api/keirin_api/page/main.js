// The served page: signs in, and shows the view that the address names.
import { connect } from "./core/api.js";
import { h } from "./core/dom.js";
import { currentRoute } from "./core/routes.js";
import { forgetToken, keepToken, takeToken } from "./core/token.js";
import { notFound } from "./core/widgets.js";
import { datasetView } from "./views/dataset.js";
import { frame } from "./views/frame.js";
import { homeView } from "./views/home.js";
import { jobView } from "./views/job.js";
import { signInView } from "./views/sign-in.js";
import { tryTab } from "./winner/try.js";

const signOutButton = h("button.quiet", { onclick: () => signOut() }, "Sign out");
const show = frame({ home: "#/", actions: [signOutButton] });
let shown = null;

function signOut(reason) {
  forgetToken();
  navigate(reason);
}

function signIn(token) {
  keepToken(token);
  navigate();
}

function navigate(refusal) {
  const token = takeToken();
  const [collection, id, ...rest] = currentRoute();
  const key = [token, collection, id].join("/");
  if (shown?.key !== key) {
    shown?.life.abort();
    const life = new AbortController();
    const api = connect(token, { signal: life.signal, onRefused: (error) => signOut(error.message) });
    shown = { key, life, ...(token ? viewOf(api, collection, id) : signInView({ refusal, onToken: signIn })) };
    signOutButton.hidden = !token;
    show(shown.element);
  }
  shown.open?.(rest);
}

function viewOf(api, collection, id) {
  if (!collection) return homeView(api);
  if (collection === "datasets" && id) return datasetView(api, id);
  if (collection === "jobs" && id) return jobView(api, id, { tryTab });
  return { element: notFound("There is nothing at this address.") };
}

addEventListener("hashchange", () => navigate());
navigate();
