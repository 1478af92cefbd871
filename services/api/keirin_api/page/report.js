// report.html: one job's view, on the answers that the file carries.
import { h } from "./core/dom.js";
import { keepFlags } from "./core/messages.js";
import { currentRoute } from "./core/routes.js";
import { recorded } from "./core/snapshot.js";
import { frame } from "./views/frame.js";
import { jobView } from "./views/job.js";

keepFlags();
const snapshot = JSON.parse(document.getElementById("snapshot").textContent);
const view = jobView(recorded(snapshot), snapshot.job, { firstTab: "winner", omissions: snapshot.omissions });
const open = () => view.open(currentRoute().slice(2));

frame({ actions: [h("span.muted", "Report")] })(view.element);
addEventListener("hashchange", open);
open();
