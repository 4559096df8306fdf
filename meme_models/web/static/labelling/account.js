// <meme-account>: who is signed in, the buttons that sign in and out, and news of either.

import { el, fill } from "../shared/dom.js";
import { signInWithHuggingFace } from "../shared/gradio.js";
import { Status } from "../shared/status.js";
import { storage } from "../shared/storage.js";
import { confirm } from "./confirm.js";
import { SentFiles } from "./sent_files.js";
import { outbox, session, signOuts } from "./session.js";
import { signInForm } from "./sign_in.js";
import { button, count, panel, stylesheet } from "./widgets.js";

// A slow server must not hold up a sign-out. What it has not confirmed by then counts as unsaved.
const LAST_SEND_MS = 2000;

const SIGN_OUT_NEWS = {
  unsent:
    "… You are signed out in this browser only, until the server can be reached. Keep this page open, or open it again later.",
  pending:
    "… You are signed out. That is not saved in the dataset yet, so a restart could let a copy of your session work again. Keep this page open, or open it again later.",
  refused: "You are signed out in this browser. The server could not confirm that the session has ended.",
  saved: "✓ You are signed out, and the session has ended for good.",
};

/** @param {import("./session.js").SignedIn} who */
function unsavedNote({ annotator, name }) {
  const unsaved = outbox.count(annotator) + new SentFiles(storage, annotator).ids().length;
  if (!unsaved) return "";
  const [is, it] = unsaved === 1 ? ["is", "it"] : ["are", "them"];
  const kept = `${storage.lasts ? "This browser" : "While it stays open, this page"} keeps track of ${it}`;
  return `${count(unsaved, "change")} by ${name} ${is} not saved yet. ${kept} until ${name} signs in here again.`;
}

function news() {
  const { signedIn, replaced } = session;
  if (!replaced) return signedIn ? "" : (SIGN_OUT_NEWS[signOuts.status ?? ""] ?? "");
  const what = signedIn?.name
    ? `but ${signedIn.name} has signed in from another tab. Nothing that was meant for ${replaced.name} was done as ${signedIn.name}.`
    : "who has signed out in another tab, or whose session has run out.";
  return `This page was for ${replaced.name}, ${what} ${unsavedNote(replaced)}`.trim();
}

export class AccountBar extends HTMLElement {
  #who = el("span", { class: "hint" });
  #in = button("Sign in", () => this.#signIn());
  #out = button("Sign out", () => this.#signOut(), { class: "quiet" });
  #bar = el("div", { class: "account" }, this.#who, this.#in, this.#out);
  #news = el("p", { class: "account-news", role: "status" });
  #carryOn = button("", () => session.carryOn(), { class: "primary" });
  #shadow = this.attachShadow({ mode: "open" });
  #connection = new AbortController();
  #asking = false;

  connectedCallback() {
    this.#shadow.replaceChildren(stylesheet(), this.#bar, this.#news, this.#carryOn);
    this.#connection = new AbortController();
    for (const source of [session, signOuts, outbox])
      source.addEventListener("change", () => this.#draw(), { signal: this.#connection.signal });
    this.#draw();
  }

  disconnectedCallback() {
    this.#connection.abort();
  }

  #draw() {
    const name = session.signedIn?.name;
    this.toggleAttribute("data-owner", Boolean(session.me?.owner));
    this.#in.hidden = Boolean(!session.state || session.state.closed || session.signedIn);
    this.#who.hidden = this.#out.hidden = !session.signedIn;
    fill(this.#who, name ? ["Signed in as ", el("bdi", {}, name)] : "Signed in by the owner's link");
    if (session.me) this.#shadow.querySelector("dialog.sign-in")?.remove();
    this.#carryOn.hidden = !session.isHandedOver;
    this.#carryOn.textContent = `Go on as ${name}`;
    const line = news();
    if (this.#news.textContent !== line) this.#news.textContent = line;
  }

  #signIn() {
    if (session.state.sign_in === "huggingface") return signInWithHuggingFace();
    const line = el("p", { role: "status" });
    const cancel = button("Cancel", () => dialog.close(), { class: "quiet" });
    const dialog = el(
      "dialog",
      { class: "sign-in", "aria-label": "Sign in", onclose: () => dialog.remove() },
      panel("Sign in", signInForm(new Status(line), cancel), line),
    );
    this.#shadow.append(dialog);
    dialog.showModal();
    dialog.querySelector("input")?.focus();
  }

  async #signOut() {
    const { signedIn, person } = session;
    if (!signedIn || this.#asking) return;
    this.#asking = true;
    await Promise.race([outbox.resend(), new Promise((late) => setTimeout(late, LAST_SEND_MS))]);
    this.#asking = false;
    if (person !== session.person) return;
    const note = unsavedNote(signedIn);
    const warning = `${note} Signing out now could lose what is unsaved.`;
    if (!note || (await confirm(this.#shadow, "Sign out before all is saved?", warning, "Sign out anyway")))
      await session.signOut();
  }
}
