// The Label tab: admission, consent, practice, then the work itself.

import { el, fill } from "../shared/dom.js";
import { isFramed, storage } from "../shared/storage.js";
import { practice } from "./practice.js";
import { ask, askFor, outbox, session } from "./session.js";
import { Tab } from "./tab.js";
import { button, choices, count, empty, hint, keyHint, panel, row, tick } from "./widgets.js";
import { Work } from "./work.js";

const CHECK_MS = 5000;

export class LabelTab extends Tab {
  #screen;
  #work;
  /** Who is at the page. What `#news` says is for them alone. */
  #person;
  #news = { withdrew: false, refused: false };
  #saving = el("p", { class: "hint saving" });
  #guidelines = el("details", { class: "panel" });
  #preferences = el("div", { class: "stack" });
  #drawnPreferences;

  connectedCallback() {
    super.connectedCallback();
    const { signal } = this.connection;
    outbox.addEventListener("change", () => this.#showSaving(), { signal });
    outbox.addEventListener("refused", (event) => this.#refused(/** @type {MessageEvent} */ (event).data), {
      signal,
    });
    const timer = setInterval(() => this.visible && !document.hidden && this.#work?.checkCards(), CHECK_MS);
    signal.addEventListener("abort", () => clearInterval(timer));
  }

  #refused({ meme, reason }) {
    this.#news = { withdrew: false, refused: true };
    this.#work?.recall(meme, reason);
    this.status.fail(`An answer was not taken. ${reason}`);
  }

  opened() {
    this.#work?.fetch();
  }

  update() {
    const { me } = session;
    if (!session.state?.closed && me?.annotator !== this.#person) {
      this.#person = me?.annotator;
      this.#news = { withdrew: false, refused: false };
      this.status.say();
    }
    this.#showSaving();
    if (me?.guidelines) this.#showGuidelines(me.guidelines);
    if (me) this.#showPreferences(me);
    // New guidelines leave the meme on the page, but a new question or detail must be put at once.
    const asked = me && { ...session.words, practice: me.preferences.practised || session.words.practice };
    const screen = JSON.stringify(
      me ? [me.annotator, me.stage, me.preferences.practised, asked] : session.state,
    );
    if (screen === this.#screen) return;
    this.#screen = screen;
    if (this.#work) this.#work.ended = true;
    this.#work = null;
    this.show(
      this.entrance() ?? [
        // News of a withdrawal must not lie below the long consent form.
        me.stage === "consent" ? [this.#saving, this.#main(me)] : [this.#main(me), this.#saving],
        me.stage === "ready" && this.#guidelines,
        this.#account(me),
      ],
    );
    this.focusOn(this.body.querySelector("form input") ?? this.body.querySelector("[tabindex]"));
    this.#work?.fetch();
  }

  #main({ stage, preferences }) {
    const then = (endpoint) => this.status.trying(() => ask(endpoint).then(() => session.refresh()));
    if (stage === "blocked") {
      return empty(
        "You cannot label here",
        el("p", {}, "The owner has stopped this account from labelling."),
      );
    }
    if (stage === "stranger") {
      return empty(
        "Help label memes",
        el("p", {}, "The owner chooses who labels here. Asking shows them your user name."),
        row(button("Ask to join", then("join"), { key: "Enter", class: "primary" })),
      );
    }
    if (stage === "waiting") {
      return empty(
        "You have asked to join",
        el("p", {}, "The owner chooses who labels here. This page will move on when they have admitted you."),
      );
    }
    if (stage === "consent") return this.#consent();
    if (!preferences.practised) return practice(this);
    this.#work = new Work(this);
    return this.#work.root;
  }

  #topics(chosen) {
    const topics = choices("Topics that you would rather not see", Object.entries(session.words.topics), {
      chosen,
    });
    topics.append(
      hint("Topics are guessed from keywords and earlier answers, so some memes will slip through."),
    );
    return topics;
  }

  #consent() {
    const topics = this.#topics(session.me.preferences.avoid);
    const texts = session.words.details.filter(({ kind }) => kind === "text");
    const [written, kept] = [true, false].map((isPublic) =>
      texts.filter(({ publish }) => publish === isPublic),
    );
    const quoted = (details) => details.map(({ ask }) => `“${ask}”`).join(" and ");
    const agreed = tick("I am 18 or older, and I agree", { key: "a" });
    const agree = this.status.trying(async () => {
      if (!agreed.box.checked) return this.status.say("Tick the box to go on.");
      await ask("consent", { written: written.map(({ id }) => id) }).catch((error) => {
        session.refresh();
        throw error;
      });
      await session.prefer({ avoid: topics.chosen() });
    });
    const points = [
      [
        "What may be published: ",
        "your answers, under a number such as “annotator-7”, for anyone to reuse (CC BY 4.0).",
        written.length > 0 && el("strong", {}, ` That includes what you write under ${quoted(written)}`),
      ],
      [
        "What is never published: ",
        "your name, your notes and the pictures. The owner of this page does see your name, answers and notes.",
        kept.length > 0 && ` What you write under ${quoted(kept)} stays private too.`,
      ],
      [
        "You stay in control: ",
        "each meme is blurred until you show it. You can skip any meme, stop at any time, and withdraw your answers. Copies that people have already downloaded cannot be called back.",
      ],
      ["Quality: ", "some memes have a known answer, and tell the owner how careful each person is."],
    ];
    return panel(
      "Content warning",
      el(
        "p",
        {},
        `You will see real memes. Some are ${session.inWords(session.classes[0])}, violent or sexual, and they may upset you. This is for adults only.`,
      ),
      el(
        "ul",
        {},
        points.map(([lead, ...text]) => el("li", {}, el("strong", {}, lead), text)),
      ),
      topics,
      row(agreed, button("Continue", agree, { key: "Enter", class: "primary" })),
    );
  }

  #showGuidelines({ version, text }) {
    const drawn = `${session.words.id} ${version}`;
    if (drawn === this.version) return;
    if (this.version) {
      this.#guidelines.open = true;
      this.status.say("The guidelines have changed. Please read them below.");
    }
    this.version = drawn;
    fill(
      this.#guidelines,
      el("summary", { "data-key": "?" }, `Guidelines, version ${version} `, keyHint("?")),
      el("p", { class: "written" }, text),
    );
  }

  #showSaving() {
    const stranded = outbox.stranded.length;
    const pending = outbox.count() - stranded;
    const withdrawing = outbox.entries().some(({ answer }) => answer.action === "withdraw");
    this.#news.withdrew ||= withdrawing;
    const { withdrew, refused } = this.#news;
    const kept =
      storage.lasts && !isFramed
        ? "This browser keeps a copy until then."
        : "Please keep this page open until then.";
    const wait = outbox.offline
      ? "the server can take them"
      : outbox.trouble
        ? "the dataset can be reached again"
        : session.state?.on_hub
          ? "the next save, within two minutes"
          : "the server replies";
    const answers = stranded || refused ? "other answers" : "answers";
    const saved = `✓ Your ${answers} are saved${session.state?.on_hub ? " in the dataset" : ""}.`;
    const ready = session.me?.stage === "ready";
    this.#saving.hidden = !(pending || ready || withdrew);
    this.#saving.textContent = [
      stranded &&
        `A restart lost the meme of ${count(stranded, "answer")}, which will count if the owner adds it again.`,
      withdrawing &&
        "Your withdrawal is not final yet, and a restart could undo it. Keep this page open, or open it again later.",
      pending && `… ${count(pending, "change")} pending until ${wait}. ${kept} ${outbox.offline}`,
      !pending && (withdrew && !ready ? "✓ Your answers are erased." : saved),
    ]
      .filter(Boolean)
      .join(" ");
  }

  #showPreferences({ annotator, preferences }) {
    const drawn = JSON.stringify([annotator, preferences]);
    if (drawn === this.#drawnPreferences) return;
    this.#drawnPreferences = drawn;
    const topics = this.#topics(preferences.avoid);
    const blur = tick("Blur each meme until I show it", { checked: preferences.blur });
    const save = this.status.trying(async () => {
      await session.prefer({ avoid: topics.chosen(), blur: blur.box.checked });
      this.#work?.restart();
      this.status.say("Your choices are in use.");
    });
    const use = button("Use these choices", save);
    const hadFocus = this.#preferences.contains(this.shadow.activeElement);
    fill(this.#preferences, topics, row(blur, use));
    if (hadFocus) this.focusOn(use);
    this.#work?.fetch();
  }

  #account({ annotator, name, stage }) {
    const withdraw = this.status.trying(async () => {
      const text =
        "All your answers and notes, your name and your consent will be erased. This cannot be undone.";
      if (!(await this.confirm(`Withdraw the answers of ${name}?`, text, "Erase my answers"))) return;
      await outbox.resend();
      const { token } = await askFor(annotator, "withdraw");
      outbox.forgetVotes(annotator);
      outbox.keep({ action: "withdraw", token }, annotator);
      session.expect(annotator);
      this.#news = { withdrew: true, refused: false };
      this.status.say();
      await session.refresh();
      this.#saving.scrollIntoView({ block: "center" });
    });
    return el(
      "details",
      { class: "panel" },
      el("summary", {}, `Settings for ${name}`),
      el(
        "div",
        { class: "stack" },
        stage === "ready" && this.#preferences,
        row(button("Withdraw my answers", withdraw, { class: "danger" })),
      ),
    );
  }
}
