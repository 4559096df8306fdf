// What both tabs share: a shadow root, messages, confirmation, keyboard shortcuts and the sign-in screens.

import { el, fill } from "../shared/dom.js";
import { TOO_SOON } from "../shared/gestures.js";
import { OPEN_TAB } from "../shared/gradio.js";
import { Status } from "../shared/status.js";
import { confirm, isConfirming } from "./confirm.js";
import { session } from "./session.js";
import { signInForm } from "./sign_in.js";
import { empty, hint, stylesheet } from "./widgets.js";

export class Tab extends HTMLElement {
  body = el("div", { class: "stack" });
  #notice = el("p", { class: "notice", role: "status" });
  status = new Status(this.#notice, { fades: true });
  shadow = this.attachShadow({ mode: "open" });
  /** Aborted when the tab leaves the page, which ends its listeners. */
  connection = new AbortController();

  constructor() {
    super();
    this.body.addEventListener("toosoon", () => this.status.say(TOO_SOON));
    this.shadow.append(stylesheet(), this.body, this.#notice);
  }

  connectedCallback() {
    this.connection = new AbortController();
    const { signal } = this.connection;
    const update = () => {
      this.body.hidden = session.isHandedOver;
      this.update();
    };
    session.addEventListener("change", update, { signal });
    document.addEventListener("keydown", (event) => this.#press(event), { signal });
    const watcher = new ResizeObserver(() => {
      if (this.visible && !this.wasVisible) this.opened();
      this.wasVisible = this.visible;
    });
    watcher.observe(this);
    signal.addEventListener("abort", () => watcher.disconnect());
    update();
  }

  disconnectedCallback() {
    this.connection.abort();
  }

  get visible() {
    return this.offsetWidth > 0;
  }

  /** Called each time that the tab comes into view. */
  opened() {}

  /** Called when the session changes. */
  update() {}

  focusOn(node) {
    if (this.visible) node?.focus({ preventScroll: true });
  }

  confirm(title, text, action) {
    return confirm(this.shadow, title, text, action);
  }

  // The screen for someone who is not signed in yet, or null.
  entrance() {
    const { state } = session;
    if (!state) return hint("Loading…");
    if (state.closed) return empty("Labelling is not available", el("p", {}, state.closed));
    if (state.me) return null;
    const why = `Say whether real memes are ${session.inWords(session.classes[0])}. Your answers train the next model.`;
    return empty("Help label memes", el("p", {}, why), signInForm(this.status));
  }

  show(...screen) {
    fill(this.body, screen);
  }

  #press(event) {
    if (!this.visible || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    const [target] = event.composedPath();
    if (isConfirming() || target.closest("dialog")) return;
    if (target.matches("textarea, select, input:not([type=checkbox])")) {
      const leaves = event.key === "Escape" || (event.key === "Enter" && !event.shiftKey);
      if (leaves && target.closest(".ballot")) {
        event.preventDefault();
        target.closest(".ballot").focus({ preventScroll: true });
      }
      return;
    }
    // Space and Enter keep their usual meaning on whatever has the focus.
    const usual = { " ": "button, a, summary, input", Enter: "button, a, summary" }[event.key];
    if (usual && target.matches(usual) && !target.matches(OPEN_TAB)) return;
    const keyed = [...this.shadow.querySelectorAll("[data-key]")].filter((node) => node.checkVisibility());
    // The key's place on the keyboard stands in where a layout has other letters.
    const latin = /^[a-z\d?]$/i.test(event.key);
    const key = latin
      ? event.key.toLowerCase()
      : (/^(?:Key|Digit)(.)$/.exec(event.code)?.[1].toLowerCase() ?? event.key);
    const control = keyed.find((node) => node.getAttribute("data-key") === key);
    if (!(control instanceof HTMLElement)) return;
    event.preventDefault();
    if (control instanceof HTMLLabelElement) control.control?.focus();
    else control.click();
  }
}
