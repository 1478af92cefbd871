import { h } from "../core/dom.js";
import { signIn } from "../core/token.js";
import { attempt, field, notice } from "../core/widgets.js";

export function signInView({ refusal, onSignIn }) {
  const input = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const problems = h("div", refusal && notice("error", refusal));

  const element = h("form.card.sign-in", { onsubmit: attempt(problems, () => signIn(input.value).then(onSignIn)) }, [
    h("div", h("h1", "Sign in"), h("p.muted", "Labelled data in, best model out.")),
    field("Token or link", input, [
      h("code", "keirin up"),
      " prints one, and so does ",
      h("code", "keirin token create"),
      ".",
    ]),
    problems,
    h("button.primary", "Sign in"),
  ]);
  return { element };
}
