// The owner's way to set the pool's policy: paste or choose its file, try it as an annotator would, and use it.

import { download, el, fill } from "../shared/dom.js";
import { messageOf } from "../shared/status.js";
import { ballot } from "./ballot.js";
import { described } from "./practice.js";
import { ask } from "./session.js";
import { button, count, field, hint, panel, row } from "./widgets.js";

const MAX_BYTES = 100_000;
const SAMPLE = { text: "A meme will be here" };

export class PolicyEditor {
  #summary = el("p");
  #text = el("textarea", { rows: 16, class: "code", spellcheck: "false", oninput: () => this.#reset() });
  #preview = el("div", { class: "stack", role: "status" });
  /** It rises with each edit, so that a late preview of older text is never offered for use. */
  #edits = 0;

  constructor(tab) {
    this.tab = tab;
    const file = el("input", { type: "file", accept: ".yaml,.yml", onchange: () => this.#open(file) });
    const save = () => download("policy.yaml", "text/yaml", this.#text.defaultValue);
    const form = el(
      "div",
      { class: "stack" },
      field("A policy file", file),
      field("Or edit it here", this.#text),
      row(
        button("Preview", () => this.#showPreview()),
        button("Download the policy in use", save, { class: "quiet" }),
      ),
      this.#preview,
    );
    const fold = el("details", { ontoggle: () => fold.append(form) }, el("summary", {}, "Change the policy"));
    this.root = panel("Policy", this.#summary, fold);
  }

  /** What the owner has typed stays, since a text box shows its default only until it is edited. */
  show({ name, text }, version) {
    fill(
      this.#summary,
      "This pool is labelled for ",
      el("strong", {}, el("bdi", {}, name)),
      `, version ${version}.`,
    );
    if (text === this.#text.defaultValue) return;
    const isEdited = this.#text.value !== this.#text.defaultValue;
    this.#text.defaultValue = text;
    if (!isEdited) this.#text.value = text;
    this.#reset();
  }

  #reset() {
    this.#edits += 1;
    fill(this.#preview);
  }

  #fail(problem) {
    const alarm = el("p", { class: "alarm" }, problem);
    fill(this.#preview, alarm);
    alarm.scrollIntoView({ block: "nearest" });
  }

  async #open(input) {
    const [file] = input.files;
    if (!file) return;
    this.#reset();
    try {
      if (file.size > MAX_BYTES)
        return this.#fail(`${file.name} is over the limit of ${MAX_BYTES / 1000} kB.`);
      this.#text.value = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
    } catch {
      return this.#fail(`${file.name} is not UTF-8 text.`);
    } finally {
      input.value = "";
    }
    await this.#showPreview();
  }

  async #showPreview() {
    const [text, edits] = [this.#text.value, this.#edits];
    const preview = await ask("owner/policy-preview", { text }).catch((error) => ({
      problem: messageOf(error),
    }));
    if (edits !== this.#edits) return;
    const { problem, name, version, asks_consent, guidelines, words } = preview;
    if (problem) return this.#fail(problem);
    const stage = el("div");
    const say = (message) => this.tab.status.say(message);
    const tryOut = () =>
      fill(
        stage,
        ballot({
          words,
          picture: async () => described(words.practice[0] ?? SAMPLE),
          caption: "",
          blurred: false,
          say,
          onVote: () => {
            say("That was a preview, and nothing was recorded.");
            tryOut();
          },
        }),
      );
    const use = this.tab.acting("owner/policy", { text }, `${name}, version ${version}, is in use.`, () => {
      this.#text.value = this.#text.defaultValue;
      this.#reset();
    });
    fill(
      this.#preview,
      el(
        "h3",
        {},
        version
          ? ["Preview of ", el("bdi", {}, name), `, version ${version}`]
          : "This policy is in use already",
      ),
      el("p", { class: "written" }, guidelines),
      tryOut(),
      hint(
        words.practice.length
          ? `Newcomers first try ${count(words.practice.length, "practice meme")}.`
          : "There is no practice round.",
      ),
      asks_consent &&
        hint("Written answers may be published, so everyone will be asked for their consent again."),
      version && row(button("Use this policy", use, { class: "primary" })),
    );
    stage.scrollIntoView({ block: "nearest" });
  }
}
