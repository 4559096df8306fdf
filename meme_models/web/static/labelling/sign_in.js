// The way to sign in, for the header and for a tab that needs an account.

import { el } from "../shared/dom.js";
import { signInWithHuggingFace } from "../shared/gradio.js";
import { session } from "./session.js";
import { button, field, row } from "./widgets.js";

/**
 * @param {import("../shared/status.js").Status} status Where a refusal is shown.
 * @param {HTMLElement} [cancel]
 */
export function signInForm(status, cancel) {
  const { sign_in } = session.state;
  if (sign_in === "huggingface")
    return row(button("Sign in with Hugging Face", signInWithHuggingFace, { class: "primary" }));
  const name = el("input", { type: "text", required: true, maxlength: 64, autocomplete: "username" });
  const password = el("input", { type: "password", required: true, autocomplete: "current-password" });
  const guarded = sign_in === "password";
  return el(
    "form",
    { class: "stack", onsubmit: status.trying(() => session.signIn(name.value, password.value)) },
    el(
      "p",
      {},
      guarded
        ? "Use the account that the owner gave you."
        : "Use the same name each time, so that your answers stay together.",
    ),
    field("Your name", name),
    guarded && field("Password", password),
    row(el("button", { class: "primary" }, "Start"), cancel),
  );
}
