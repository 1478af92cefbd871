import { connect } from "../core/api.js";
import { h } from "../core/dom.js";
import { attempt, field, notice } from "../core/widgets.js";

export function signInView({ refusal, onToken }) {
  const input = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const problems = h("div", refusal && notice("error", refusal));

  async function signIn() {
    const token = input.value.trim();
    if (!/^[ -~]+$/.test(token)) throw new Error("That is not a token: it has characters that none has.");
    await connect(token, {}).get("jobs?limit=1");
    onToken(token);
  }

  const element = h("form.card.sign-in", { onsubmit: attempt(problems, signIn) }, [
    h("div", h("h1", "Sign in"), h("p.muted", "Labelled data in, best model out.")),
    field("Token", input, [h("code", "keirin up"), " prints one, and so does ", h("code", "keirin token create"), "."]),
    problems,
    h("button.primary", "Sign in"),
  ]);
  return { element };
}
