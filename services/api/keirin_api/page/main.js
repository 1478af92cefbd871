// The served page: signs in, and shows the view that the address names.
import { connect } from "./core/api.js";
import { fill, h } from "./core/dom.js";
import { currentRoute, href } from "./core/routes.js";
import { keptToken, signIn, takeLink } from "./core/token.js";
import { notFound, notice } from "./core/widgets.js";
import { datasetsView } from "./lists/datasets.js";
import { modelsView } from "./lists/models.js";
import { compareTab } from "./model/compare.js";
import { tryTab } from "./model/try.js";
import { modelView } from "./model/view.js";
import { forgetDrafts } from "./setup/draft.js";
import { setupView } from "./setup/view.js";
import { frame } from "./views/frame.js";
import { homeView } from "./views/home.js";
import { jobView } from "./views/job.js";
import { signInView } from "./views/sign-in.js";

const SECTIONS = { jobs: "Jobs", datasets: "Datasets", models: "Models" };

const links = Object.entries(SECTIONS).map(([key, text]) => h("a", { href: href(key), "data-section": key }, text));
const [nav, who] = [h("nav.tabs", { "aria-label": "Lists" }, links), h("span.who")];
const signOutButton = h("button.quiet", { onclick: () => signOut() }, "Sign out");
const show = frame({ home: "#/", nav, actions: [who, signOutButton] });
let shown = null;

function signOut(reason) {
  keptToken.set(null);
  forgetDrafts();
  render(reason);
}

async function navigate() {
  const link = takeLink();
  render(link && (await signIn(link).catch((error) => `That link does not sign you in. ${error.message}`)));
}

function render(refusal) {
  const token = keptToken.get();
  const [collection = "jobs", id, ...rest] = currentRoute();
  if (refusal || !isShown(token, collection, id)) {
    shown?.life.abort();
    const life = new AbortController();
    const api = connect(token, { signal: life.signal, onRefused: (error) => signOut(error.message) });
    if (token !== shown?.token) introduce(token);
    const view = token ? viewOf(api, collection, id) : signInView({ refusal, onSignIn: render });
    shown = { token, collection, id, life, ...view };
    nav.hidden = signOutButton.hidden = !token;
    for (const link of links) link.ariaCurrent = link.dataset.section === collection ? "page" : null;
    show(token && refusal ? h("div.stack", notice("error", refusal), view.element) : view.element);
  }
  shown.open?.(rest);
}

// A view that changes its own address tells the id that it has now.
function isShown(token, collection, id) {
  return shown?.token === token && shown.collection === collection && (shown.currentId?.() ?? shown.id) === id;
}

async function introduce(token) {
  fill(who);
  const me =
    token &&
    (await connect(token, {})
      .get("me")
      .catch(() => null)); // the view tells of any trouble
  if (!me || token !== keptToken.get()) return;
  fill(who, me.owner);
  who.title = `Signed in as ${me.owner}. The token's scopes: ${me.scopes.join(", ")}.`;
}

function viewOf(api, collection, id) {
  if (collection === "jobs")
    return id ? jobView(api, id, { modelTabs: { try: tryTab, compare: compareTab } }) : homeView(api);
  if (collection === "datasets") return id ? setupView(api, id) : datasetsView(api);
  if (collection === "models") return id ? modelView(api, id) : modelsView(api);
  return { element: notFound("There is nothing at this address.") };
}

addEventListener("hashchange", navigate);
keptToken.watch(render);
navigate();
