// The labelling loop. An answer goes to the outbox and the preloaded meme appears, without waiting for the server.

import { el, fill } from "../shared/dom.js";
import { holdUntilSeen } from "../shared/gestures.js";
import { openTab } from "../shared/gradio.js";
import { messageOf } from "../shared/status.js";
import { ballot } from "./ballot.js";
import { ask, outbox, session } from "./session.js";
import { button, count, empty, hint, imageOf, panel, row } from "./widgets.js";

const MINUTE = 60_000;
const BREAK_AFTER = { time: 20 * MINUTE, positive: 15 };
const RESTED_AFTER = 5 * MINUTE;
const UNDO_DEPTH = 20;
const RETRY_MS = 5000;

async function pictureOf({ token, caption, meme }) {
  const image = await imageOf(await ask("picture", { token }), {
    alt: `A meme. ${caption}`,
    "data-meme": meme,
  });
  if (image instanceof HTMLImageElement)
    image.classList.toggle("tall", image.naturalHeight > 1.8 * image.naturalWidth);
  return image;
}

export class Work {
  #hand = [];
  /** The answered cards. One whose answer cannot be undone says why in `final`. */
  #history = [];
  #shown;
  #policy = session.words.id;
  ended = false;
  /** @type {string | null} */
  #waiting = "Loading…";
  #spell = { began: Date.now(), last: Date.now(), positive: 0 };
  #stage = el("div");
  #progress = el("div", { class: "progress" });
  #undo = button("Undo", () => this.#takeBack(), { key: "z", class: "quiet", disabled: true });
  root = el("div", { class: "stack" }, el("div", { class: "bar" }, this.#progress, this.#undo), this.#stage);

  constructor(tab) {
    this.tab = tab;
    this.#render();
  }

  async fetch() {
    clearTimeout(this.timer);
    if (this.ended || !this.tab.visible) return;
    try {
      this.#receive(await outbox.next());
    } catch (error) {
      this.#waiting = `${messageOf(error)} Trying again shortly.`;
    }
    if (this.ended) return;
    this.#render();
    clearTimeout(this.timer);
    if (!this.#hand.length) this.timer = setTimeout(() => this.fetch(), RETRY_MS);
  }

  // A meme may be taken down, reported or answered in another window while it is on this page.
  async checkCards() {
    const cards = [...this.#hand, ...this.#history.filter((card) => !card.final)];
    if (!cards.length) return;
    const reasons = await ask("recalled", { tokens: cards.map((card) => card.token) }).catch(() => ({}));
    const shown = this.#hand[0]?.meme;
    if (this.ended) return;
    if (reasons[shown]) this.tab.status.say(reasons[shown]);
    for (const [meme, reason] of Object.entries(reasons)) this.recall(meme, reason);
  }

  recall(meme, reason) {
    for (const card of this.#history) if (card.meme === meme) card.final ??= reason;
    if (!this.#hand.some((card) => card.meme === meme)) return;
    this.#hand = this.#hand.filter((card) => card.meme !== meme);
    this.#advance();
  }

  // After a change of topics, the meme on the page may be one to avoid.
  restart() {
    this.#hand = [];
    this.#advance();
  }

  #advance() {
    this.#waiting = "Loading…";
    this.#render();
    return this.fetch();
  }

  /** @param {Record<string, any>} reply */
  #receive({ cards = [], stopped, too_fast, progress, guidelines, policy }) {
    const isAnotherQuestion = !stopped && policy !== this.#policy;
    if (stopped || isAnotherQuestion || guidelines !== session.me?.guidelines?.version) session.refresh();
    // These memes were dealt for a question that this page has not shown yet.
    if (isAnotherQuestion) cards = [];
    const dealt = (card) => cards.some(({ meme }) => meme === card.meme);
    // An undone meme stays to be answered again, even if the queue has finished with it.
    const kept = this.#hand.filter((card) => dealt(card) || card.undone);
    const fresh = cards.filter(
      ({ meme }) => !outbox.hasAnswered(meme) && !kept.some((card) => card.meme === meme),
    );
    this.#hand = [...kept, ...fresh.map((card) => this.#preload(card))];
    this.#waiting =
      stopped ??
      (too_fast
        ? "That is faster than anyone can read. The next meme comes in a moment."
        : outbox.unsent.length
          ? "Loading…"
          : null);
    if (!progress) return;
    this.#progress.parentElement?.toggleAttribute("hidden", !progress.memes && !this.#history.length);
    fill(
      this.#progress,
      el(
        "span",
        {},
        `You: ${count(progress.mine, "answer")}. Everyone: ${progress.finished.toLocaleString()} of ${count(progress.memes, "meme")} finished.`,
      ),
      el("progress", { value: progress.finished, max: progress.memes || 1, "aria-label": "Memes finished" }),
    );
  }

  // The card's `picture` is fetched once, or again after a failure.
  #preload(card) {
    let loading;
    const picture = () =>
      (loading ??= pictureOf(card).catch((error) => {
        loading = null;
        if (error.status === 404) this.fetch();
        throw error;
      }));
    picture().catch(() => {});
    return { ...card, picture, revision: 0 };
  }

  #send(card, answer) {
    outbox.add(card.meme, { token: card.token, revision: card.revision++, ...answer });
    return this.#advance();
  }

  #putAside(card) {
    this.#hand = this.#hand.filter((other) => other !== card);
    this.#history = [...this.#history, card].slice(-UNDO_DEPTH);
  }

  #vote(card, vote) {
    card.answer = vote;
    this.#putAside(card);
    const now = Date.now();
    if (now - this.#spell.last > RESTED_AFTER) this.#rest();
    this.#spell.last = now;
    if (vote.label === session.classes[0]) this.#spell.positive += 1;
    this.#send(card, { action: "vote", vote });
  }

  #report(card, reason) {
    this.tab.status.say("Thank you. The owner will look at it.");
    card.final = "It was a report, which only the owner can dismiss.";
    this.#putAside(card);
    this.#send(card, { action: "report", reason });
  }

  async #takeBack() {
    const card = this.#history.at(-1);
    if (card.final) return this.tab.status.say(`Your last answer cannot be undone. ${card.final}`);
    this.#history.pop();
    card.undone = true;
    this.#hand = [card, ...this.#hand.filter(({ meme }) => meme !== card.meme)];
    await this.#send(card, { action: "undo" });
    if (this.#hand[0] === card) this.tab.status.say("Your last answer is undone.");
  }

  #rest() {
    this.#spell = { began: Date.now(), last: Date.now(), positive: 0 };
  }

  #render() {
    const { began, last, positive } = this.#spell;
    const needsBreak = last - began > BREAK_AFTER.time || positive >= BREAK_AFTER.positive;
    const subject = needsBreak ? "break" : (this.#hand[0] ?? this.#waiting ?? "empty");
    this.#undo.disabled = !this.#history.length;
    if (subject === this.#shown) return;
    this.#shown = subject;
    fill(
      this.#stage,
      needsBreak ? this.#breakReminder() : this.#hand.length ? this.#ballot(subject) : this.#nothing(),
    );
    if (!this.tab.shadow.activeElement?.closest("details")) this.tab.focusOn(this.#stage.firstChild);
    const { top, bottom } = this.root.getBoundingClientRect();
    if (top < 0 || bottom > innerHeight) this.root.scrollIntoView();
  }

  #ballot(card) {
    return ballot({
      ...card,
      blurred: session.me.preferences.blur,
      say: (message) => this.tab.status.say(message),
      onVote: (vote) => this.#vote(card, vote),
      onReport: (reason) => this.#report(card, reason),
    });
  }

  #breakReminder() {
    const carryOn = () => {
      this.#rest();
      this.#render();
      this.fetch();
    };
    const control = button("Carry on", carryOn, { key: "Enter" });
    holdUntilSeen(control, [control]);
    return panel(
      "Time for a break?",
      el("p", {}, "Memes like these are wearing. Stand up, look at something else, or stop for today."),
      row(control),
    );
  }

  #nothing() {
    if (this.#waiting) return hint(this.#waiting);
    if (!(session.state.examples && session.me.owner)) {
      return empty(
        "Nothing to label just now",
        el("p", {}, "Thank you. No meme is waiting for you. New ones will appear here by themselves."),
      );
    }
    const addExamples = this.tab.status.trying(async () => {
      this.tab.status.say("Reading the examples…");
      await ask("owner/examples");
      this.tab.status.say();
      await session.refresh();
      this.fetch();
    });
    return empty(
      "There are no memes yet",
      el(
        "p",
        {},
        "Add your own on the Manage tab, or try it out with the examples. They join the pool under the keyword “example”.",
      ),
      row(
        button("Label the examples", addExamples, { key: "Enter", class: "primary" }),
        button("Add memes", () => openTab("manage")),
      ),
    );
  }
}
