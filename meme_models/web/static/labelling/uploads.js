// The owner's way to add memes from the page.

import { el, fill } from "../shared/dom.js";
import { storage } from "../shared/storage.js";
import { markOf, SentFiles } from "./sent_files.js";
import { ask, askFor, session } from "./session.js";
import { button, count, field, hint, panel, row } from "./widgets.js";

export class Uploads {
  #outcome = el("div", { class: "stack", role: "status" });
  #refused = [];
  #person = session.person;
  #sent = new SentFiles(storage, this.#person);
  #sending = new Set();
  #missing = [];

  constructor(tab) {
    this.tab = tab;
    const files = el("input", { type: "file", multiple: true, required: true });
    const keyword = el("input", { type: "text", maxlength: 100 });
    const { labels } = session.words;
    const noisy = el(
      "select",
      {},
      el("option", { value: "" }, session.words.has_presets ? "Go by the paper's keywords" : "Nothing"),
      session.classes.map((value) => el("option", { value }, labels[value])),
    );
    const submit = el("button", { class: "primary" }, "Add to the pool");
    const send = tab.status.trying(async () => {
      const chosen = [...(files.files ?? [])];
      const options = Object.entries({ keyword: keyword.value.trim(), noisy_label: noisy.value }).filter(
        ([, value]) => value,
      );
      submit.disabled = true;
      await ask("owner/activity", { afresh: true }).finally(() => {
        submit.disabled = false;
      });
      files.value = "";
      await this.#send(chosen, options);
      await tab.watch();
    });
    this.root = panel(
      "Add memes",
      el(
        "form",
        { class: "stack", onsubmit: send },
        field("Pictures, clips, or a zip of up to 500 MB", files),
        row(
          field("The keyword that found them (optional)", keyword),
          field("What that keyword suggests", noisy),
        ),
        row(submit),
        hint(
          "Zip a gallery-dl folder to keep each pin's address and description. For Pinterest addresses, run “meme-models import” on your computer.",
        ),
      ),
      this.#outcome,
    );
  }

  async #send(chosen, options) {
    this.#refused = [];
    const marks = await Promise.all(chosen.map(markOf));
    this.#sent.forget(this.#missing.filter((id) => marks.some((mark) => id.startsWith(mark))));
    // All are noted first, so that closing the page halfway leaves the rest listed as missing.
    const ids = chosen.map((file, place) => this.#sent.add(file.name, marks[place]));
    for (const id of ids) this.#sending.add(id);
    for (const [place, file] of chosen.entries()) {
      const query = new URLSearchParams([["name", file.name], ["id", ids[place]], ...options]);
      await askFor(this.#person, `owner/upload?${query}`, file).catch((error) =>
        this.#refused.push({ name: file.name, reason: error.message }),
      );
      this.#sending.delete(ids[place]);
    }
  }

  /** The reply of `owner/activity`, with the files that this page is still sending counted as waiting. */
  async activity() {
    const sending = this.#sending.size;
    const sent = this.#sent.ids().filter((id) => !this.#sending.has(id));
    const { saving, uploads } = await ask("owner/activity", { sent });
    this.#sent.forget(uploads.saved);
    this.#missing = uploads.missing.filter((id) => this.#sent.nameOf(id) !== null);
    return { saving, uploads: { ...uploads, missing: this.#missing, waiting: uploads.waiting + sending } };
  }

  show({ waiting, summary, skipped, problem, missing }) {
    const signature = JSON.stringify([waiting, summary, skipped, problem, missing, this.#refused]);
    if (signature === this.signature) return;
    this.signature = signature;
    const watching = (work) =>
      this.tab.status.trying(async () => {
        await work();
        await this.tab.watch();
      });
    const progress = waiting
      ? `${problem ? "Stopped" : "Importing"}: ${count(waiting, "file")} to go. `
      : "Done: ";
    fill(
      this.#outcome,
      (summary || waiting > 0) && el("p", {}, progress, summary),
      problem && [
        el("p", {}, problem),
        row(
          button(
            "Try again",
            watching(() => ask("owner/activity", { afresh: true })),
          ),
        ),
      ],
      listOf([...this.#refused, ...skipped]),
      missing.length > 0 && [
        el(
          "p",
          {},
          el("strong", {}, `${count(missing.length, "file")} did not reach the pool in full. `),
          "Add them again: nothing will be doubled.",
        ),
        listOf(
          missing
            .map((id) => this.#sent.nameOf(id))
            .sort()
            .map((name) => ({ name })),
        ),
        row(
          button(
            "Forget these files",
            watching(() => this.#sent.forget(missing)),
          ),
        ),
      ],
    );
  }
}

function listOf(files) {
  return el(
    "ul",
    {},
    files.map(({ name, reason }) => el("li", {}, el("bdi", {}, name), reason && `: ${reason}`)),
  );
}
