// The Manage tab. It only shows things: the server decides who is an owner.

import { download, el, fill } from "../shared/dom.js";
import { holdUntilSeen } from "../shared/gestures.js";
import { openTab } from "../shared/gradio.js";
import { People } from "./people.js";
import { PolicyEditor } from "./policy.js";
import { Review } from "./review.js";
import { ask, decide, outbox, session } from "./session.js";
import { Stream } from "./stream.js";
import { Tab } from "./tab.js";
import { Uploads } from "./uploads.js";
import { button, count, field, hint, panel, row, share, table, tick } from "./widgets.js";

const WATCH_MS = 3000;

function savingLines({ on_hub, unsynced, lost }, uploads) {
  const stranded = outbox.stranded.length;
  const pending = Math.max(on_hub ? unsynced : 0, outbox.count() - stranded);
  const where = on_hub ? "in the dataset" : "on this computer";
  const faults = [
    uploads.missing.length && `${count(uploads.missing.length, "uploaded file")} missing: see “Add memes”.`,
    lost && `A restart lost ${count(lost, "meme")} with answers, which count once you add the files again.`,
    stranded && `${count(stranded, "change")} of yours will count once the lost memes are back.`,
  ];
  const unfinished = [
    uploads.waiting && `${count(uploads.waiting, "uploaded file")} not yet imported.`,
    pending && `${count(pending, "change")} not yet saved ${where}.`,
  ].filter(Boolean);
  const state = unfinished.length
    ? `… ${unfinished.join(" ")}`
    : faults.some(Boolean)
      ? `The rest is saved ${where}.`
      : `✓ Everything is saved ${where}.`;
  const lines = [...faults.filter(Boolean), on_hub ? state : `${state} No dataset is set.`];
  return lines.map((line) => el("p", { class: "saving" }, line));
}

const alarmLines = (problem) => [
  el("h2", {}, "⚠ Saving is failing"),
  el("p", {}, `${problem}.`),
  el("p", {}, "It is tried again by itself. Until it works, a restart can lose new memes and answers."),
];

export class ManageTab extends Tab {
  #screen;
  #review;
  #people;
  #policy;
  #uploads;
  #stream;
  /** The last event that the figures on the page take in. */
  #lastRow;
  #loads = { begun: 0, running: 0 };
  #problem;
  #alarm = el("div", { class: "stack alarm", role: "alert" });
  #parts = Object.fromEntries(
    ["tiles", "saving", "counts", "rules"].map((name) => [name, el("div", { class: "stack" })]),
  );

  connectedCallback() {
    super.connectedCallback();
    const timer = setInterval(
      () => this.visible && !document.hidden && this.watch().catch(() => {}),
      WATCH_MS,
    );
    this.connection.signal.addEventListener("abort", () => clearInterval(timer));
  }

  opened() {
    if (session.me && !session.me.owner) return openTab("label");
    this.status.trying(() => this.#load())();
  }

  update() {
    const { me } = session;
    const screen = JSON.stringify(me ? [me.annotator, me.owner, session.words.id] : session.state);
    if (screen === this.#screen) return;
    this.#screen = screen;
    if (me?.owner) this.#showPanels();
    else this.show(this.entrance());
    if (this.visible) this.opened();
  }

  #showPanels() {
    const { tiles, saving, counts, rules } = this.#parts;
    this.#review = new Review(this);
    this.#people = new People(this);
    this.#uploads = new Uploads(this);
    this.#policy = new PolicyEditor(this);
    this.#stream = new Stream(this);
    this.show(
      this.#alarm,
      panel(
        "Progress",
        fill(tiles, hint("Loading…")),
        saving,
        row(
          button(
            "Refresh",
            this.status.trying(() => this.#load()),
          ),
          button(
            "Download the votes (CSV)",
            this.status.trying(() => this.#download()),
          ),
        ),
      ),
      this.#stream.root,
      this.#review.root,
      this.#people.root,
      panel("Labels so far", counts),
      this.#uploads.root,
      panel("Rules and guidelines", fill(rules)),
      this.#policy.root,
    );
  }

  // A click handler that makes one change and shows its effect.
  acting(endpoint, body, done, onDone = () => {}) {
    return this.status.trying(async () => {
      await decide(endpoint, typeof body === "function" ? body() : body);
      onDone();
      this.status.say(done);
      await this.#load();
    });
  }

  // What is under the pointer may now be another meme or person.
  listsMoved() {
    holdUntilSeen(this, [this.#review.cards, this.#people.table]);
  }

  // Shows what is saved, and brings the rest of the tab up to date if the pool has changed.
  async watch() {
    if (!session.me?.owner) return;
    await outbox.resend();
    const { saving, uploads } = await this.#uploads.activity().catch((error) => {
      fill(this.#parts.saving, el("p", { class: "saving" }, `What is saved is not known. ${error.message}`));
      throw error;
    });
    fill(this.#parts.saving, savingLines(saving, uploads));
    // Only when it changes, or a screen reader would say it again at each look.
    if (saving.problem !== this.#problem) fill(this.#alarm, saving.problem && alarmLines(saving.problem));
    this.#problem = saving.problem;
    this.#uploads.show(uploads);
    await this.#stream.load();
    if (saving.last_row !== this.#lastRow && !this.#loads.running) await this.#loadPool(true);
  }

  async #load() {
    if (session.me?.owner) await Promise.all([this.#loadPool(false), this.watch()]);
  }

  async #loadPool(mayLag) {
    this.#loads.running += 1;
    await Promise.all([this.#loadFigures(mayLag), this.#review.load()]).finally(() => {
      this.#loads.running -= 1;
    });
  }

  async #loadFigures(may_lag) {
    const load = ++this.#loads.begun;
    const overview = await ask("owner/overview", { may_lag });
    const { status, agreement, counts, people, rules, guidelines, policy, last_row, has_suggestions } =
      overview;
    if (load !== this.#loads.begun) return;
    if (policy.id !== session.words.id || guidelines.version !== session.state.version) {
      await session.refresh();
      if (load !== this.#loads.begun) return;
    }
    this.#policy.show(policy, guidelines.version);
    // A withdrawal gets saved with no new event, so the page keeps asking until then.
    this.#lastRow = people.some((person) => person.withdrawing) ? undefined : last_row;
    this.#showTiles(status, agreement);
    // It stays first once memes arrive, where its news of them is being read.
    if (!status.memes && this.#alarm.nextSibling !== this.#uploads.root)
      this.#alarm.after(this.#uploads.root);
    this.#review.countDisputes(status.disputes);
    this.#people.show(people, rules);
    this.#showCounts(counts);
    this.#parts.counts.closest("section")?.toggleAttribute("hidden", !status.memes);
    const draft = this.#parts.rules.querySelector("textarea");
    // Another owner's change must not wipe what this one is typing.
    if (!may_lag || draft?.value === draft?.defaultValue) this.#showRules(rules, guidelines, has_suggestions);
  }

  #showTiles(status, agreement) {
    const tiles = [
      ["Memes", status.memes],
      ["Finished", status.finished],
      ["Votes", status.votes],
      ["Annotators", status.annotators],
    ];
    fill(
      this.#parts.tiles,
      el(
        "dl",
        { class: "tiles" },
        tiles.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value.toLocaleString()))),
      ),
      status.votes > 0 && [
        table(
          ["Question", "Memes with two answers", "Agreement"],
          agreement.map(({ question, memes, in_words }) => [question, memes.toLocaleString(), in_words]),
        ),
        hint(
          "Agreement is Krippendorff's alpha, with its 95% interval: 1 when everyone agrees, 0 when the votes look like chance.",
        ),
      ],
    );
  }

  #showCounts({ labels, details, noisy }) {
    const { words } = session;
    const list = (title, pairs) =>
      el(
        "div",
        {},
        el("h3", {}, title),
        el(
          "dl",
          { class: "counts" },
          pairs.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value.toLocaleString())]),
        ),
      );
    const named = (values, names) => Object.entries(values).map(([name, value]) => [names[name], value]);
    const right = Object.entries(noisy).map(([label, { right, of }]) => [
      words.labels[label],
      share(right, of),
    ]);
    fill(
      this.#parts.counts,
      hint("Memes that the votes have settled, or with your ruling."),
      el(
        "div",
        { class: "columns" },
        el(
          "div",
          { class: "stack" },
          list("Labels", named(labels, words.labels)),
          list("The keyword's guess was right", right),
        ),
        words.details
          .filter(({ id }) => details[id])
          .map(({ id, ask, choices }) =>
            list(
              ask,
              choices.map(([name, shown]) => [shown, details[id][name] ?? 0]),
            ),
          ),
      ),
    );
  }

  #showRules(rules, guidelines, hasSuggestions) {
    // A refresh must not wipe what the owner is typing.
    const signature = JSON.stringify([rules, guidelines, hasSuggestions]);
    if (this.#parts.rules.firstChild && signature === this.signature) return;
    this.signature = signature;
    const open = tick("Anyone with a Hugging Face account may label", { checked: rules.open });
    const shows = tick("Show annotators a model's suggestion. Their votes record that they saw it", {
      checked: Boolean(rules.shows_suggestions),
    });
    const votes = el("input", {
      type: "number",
      min: 1,
      max: 9,
      required: true,
      value: rules.votes_per_meme,
    });
    const text = el("textarea", { rows: 12, maxlength: 10_000, required: true }, guidelines.text);
    const onsubmit = this.status.trying(async () => {
      const changed = {
        open: open.box.checked,
        votes_per_meme: Number(votes.value),
        shows_suggestions: shows.box.checked || undefined,
      };
      if (JSON.stringify(changed) !== JSON.stringify(rules)) await decide("owner/rules", changed);
      await this.acting("owner/guidelines", { text: text.value }, "The rules and guidelines are in use.")();
    });
    fill(
      this.#parts.rules,
      el(
        "form",
        { class: "stack", onsubmit },
        session.state.sign_in === "huggingface" && row(open),
        (hasSuggestions || rules.shows_suggestions) && row(shows),
        field("People for each meme (two more where they disagree)", votes),
        field(`Guidelines, version ${guidelines.version}`, text),
        row(el("button", {}, "Use these rules")),
      ),
    );
  }

  async #download() {
    download("votes.csv", "text/csv", await ask("owner/votes.csv"));
  }
}
