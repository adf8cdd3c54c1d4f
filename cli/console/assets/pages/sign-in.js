// Asks for a token, or under `simple` for a name.

import { h } from "../dom.js";
import { authentication, keep } from "../session.js";
import { button, field, form, hint, notice, submitButton, textInput } from "../widgets.js";

export function signIn(reason, start) {
  const enter = (credential) => {
    keep(credential);
    return start();
  };
  const byName = () =>
    form(
      ({ user }) => enter({ user: user.trim() }),
      field("User name", textInput("user", "", { required: true })),
      submitButton("Sign in"),
      hint("This cluster uses simple authentication, so it believes any name."),
    );
  const byToken = () =>
    form(
      ({ token }) => enter({ token: token.trim() }),
      field("Token", textInput("token", "", { type: "password", required: true, pattern: "\\s*[\\w\\-=]+\\s*" })),
      submitButton("Sign in"),
      // With no credential of ours, the browser answers the server's challenge itself.
      authentication === "kerberos" && button("Use my Kerberos ticket", () => enter({})),
      hint("Open the link that ", h("code", "howdah console"), " prints, or paste a token from ", h("code", "howdah token issue"), "."),
    );
  return h(
    "main.alone",
    h(
      "section.card.sign-in",
      h("img", { src: "icon.svg", alt: "" }),
      h("h1", "Sign in to Howdah"),
      reason && notice("warning", reason),
      authentication === "simple" ? byName() : byToken(),
    ),
  );
}
