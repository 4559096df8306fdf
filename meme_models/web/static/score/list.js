// The moderator's list: what is in it, its order, the meme on show, and decisions. It touches no DOM.

/**
 * @typedef {object} Words What the moderator typed. Null is the caption as read, or no post.
 * @property {string | null} text
 * @property {string | null} post
 *
 * @typedef {object} Meme Browsers store these fields, so any change but a new optional one needs a new version in shelf.js.
 * @property {string} id
 * @property {number} added
 * @property {string} name
 * @property {number} size
 * @property {Blob | null} [file] Absent if it is over the limit, or the browser had no room for it.
 * @property {Words} words
 * @property {{ text?: string, post?: string } | null} [draft] What is in a box that has not been left yet.
 * @property {any} [result] The server's reply, with the words that it was `asked` about, and the `round`.
 *   Once a second opinion has come or failed, `ours` is the gist of the reply before it.
 * @property {number} [round] It rises when a ruling may have changed the verdict. Until then there is none.
 * @property {{ message: string, refused: boolean } | null} [failure] If not `refused`, the file is not at fault.
 * @property {{ choice: string, at: number, by?: string | null }[]} decisions The last one stands. `by` names another person.
 * @property {boolean} [blurred]
 * @property {boolean} [example] It came from one of the page's buttons.
 * @property {boolean} [listed] It keeps the list's controls on show, even if it is alone.
 * @property {import("./rulings.js").Ruling | null} [ruling]
 * @property {import("./shared_queue.js").Shared} [shared] Only a meme of the shared queue has it. No browser stores one.
 *
 * @typedef {{ id?: string, fields?: Partial<Meme> }} Change With no fields it drops the meme, and with no id all.
 */

/** The served model's policy, which main.js fills in. `details` are the ids of a row's own columns. */
export const policy = { positive: "hateful", negative: "not hateful", details: /** @type {string[]} */ ([]) };

/** Whether its result is from a model of another question, which the server used to have. @param {Meme} meme */
const isForeign = ({ result }) =>
  result && ![policy.positive, "review", policy.negative].includes(result.row.verdict);

/** @param {Meme} meme */
export const verdictOf = (meme) =>
  isForeign(meme) ? "review" : (meme.result?.row.verdict ?? (meme.failure ? "failed" : "waiting"));
/** @param {Meme} meme */
const rankOf = (meme) =>
  [policy.positive, "review", "failed", policy.negative, "waiting"].indexOf(verdictOf(meme));
/** @param {Meme} meme */
export const decisionOf = (meme) => meme.decisions.at(-1)?.choice ?? null;
/** @param {Words} one @param {Words} other */
export const sameWords = (one, other) => one.text === other.text && one.post === other.post;
/** @param {Meme} meme @param {{ asked: Words, round?: number }} request */
export const isCurrent = (meme, { asked, round }) => sameWords(asked, meme.words) && round === meme.round;
/** Whether it is still to be scored: for the first time, with new words or after a ruling. @param {Meme} meme */
export const isWaiting = (meme) => !meme.failure && !(meme.result && isCurrent(meme, meme.result));

/** @param {Meme} meme */
export const awaitsOpinion = (meme) =>
  Boolean(meme.file) && meme.result?.second_opinion === "awaited" && isCurrent(meme, meme.result);
/** @param {Meme} meme */
export const lacksOpinion = (meme) => Boolean(meme.file) && meme.result?.second_opinion === "failed";
/** What our own model said, whatever a second opinion has added. @param {any} result @returns {string} */
export const gistOf = ({ ours, row, figure }) =>
  ours ?? JSON.stringify([row.verdict, row.reason, row.model, figure]);

/** @param {Meme} one @param {Meme} other */
const worstFirst = (one, other) =>
  Number(other.shared?.escalated ?? 0) - Number(one.shared?.escalated ?? 0) ||
  rankOf(one) - rankOf(other) ||
  (other.result?.row.score ?? 0) - (one.result?.row.score ?? 0) ||
  (other.result?.row.opinion?.chance ?? 0) - (one.result?.row.opinion?.chance ?? 0) ||
  one.added - other.added;

/** @param {Meme} meme @param {string} filter */
function passes(meme, filter) {
  if (filter === "undecided") return !decisionOf(meme);
  return filter === "all" || filter === verdictOf(meme);
}

/** Fires "change", and "decided" with the id of a meme as its `data` when the person here decides it or undoes that. */
export class MemeList extends EventTarget {
  /** @type {Map<string, Meme>} */
  #memes = new Map();
  /** @type {string | undefined} */
  #chosen;
  #filter = "all";
  // Until the moderator starts on a meme, a worse one that arrives takes its place.
  #following = true;
  #latest = 0;
  #keep;
  #now;

  /** @param {(change: Change) => void} keep Told of each change that is made here. */
  constructor(keep, now = Date.now) {
    super();
    this.#keep = keep;
    this.#now = now;
  }

  /** Every meme, worst first. */
  get all() {
    return [...this.#memes.values()].sort(worstFirst);
  }

  get shown() {
    return this.all.filter((meme) => passes(meme, this.#filter));
  }

  /** The meme on show. There is none while all that the filter lets through are decided or waiting. */
  get chosen() {
    return this.get(this.#chosen ?? "");
  }

  /** Whether a moderator's controls are called for, which they are not for one meme that is only looked at. */
  get isList() {
    return (
      this.#memes.size > 1 ||
      [...this.#memes.values()].some((meme) => meme.listed || meme.shared || decisionOf(meme))
    );
  }

  get filter() {
    return this.#filter;
  }

  /** The meme whose decision `undo` would take back. */
  get lastDecided() {
    const at = (/** @type {Meme} */ meme) => meme.decisions.at(-1)?.at ?? 0;
    const own = [...this.#memes.values()].filter((meme) => decisionOf(meme) && !meme.decisions.at(-1)?.by);
    return own.sort((one, other) => at(other) - at(one))[0];
  }

  /** @param {string} id */
  get(id) {
    return this.#memes.get(id);
  }

  /** @param {string} filter */
  count(filter) {
    return [...this.#memes.values()].filter((meme) => passes(meme, filter)).length;
  }

  /**
   * Takes up the memes of an earlier visit.
   * @param {Meme[]} memes
   * @param {string | null} [chosen] The id of the one that was on show.
   */
  restore(memes, chosen) {
    for (const meme of memes) this.#put(meme);
    for (const { id } of memes.filter(isForeign)) this.outdate(id);
    if (chosen && this.get(chosen)) this.choose(chosen);
    if (this.lastDecided) this.hold();
    this.submitDrafts();
    this.retry((meme) => !meme.failure?.refused);
    this.#settle();
  }

  /** Takes up a change that another tab made. @param {Change} change */
  apply({ id, fields }) {
    if (!id) for (const meme of this.all.filter(({ shared }) => !shared)) this.#memes.delete(meme.id);
    else if (!fields) this.#memes.delete(id);
    // What comes late for a meme that was dropped must not bring it back.
    else if (this.#memes.has(id) || fields.id)
      this.#put(/** @type {Meme} */ ({ ...this.get(id), ...fields }));
    this.#settle();
  }

  /** @param {Pick<Meme, "name" | "size" | "file" | "failure" | "example">} arrival */
  add(arrival) {
    const added = this.#tick();
    const id = `${added}-${Math.random().toString(36).slice(2)}`;
    this.#make({ id, fields: { id, added, words: { text: null, post: null }, decisions: [], ...arrival } });
    return id;
  }

  /** @param {string} id @param {Partial<Meme>} fields */
  update(id, fields) {
    if (this.#memes.has(id)) this.#make({ id, fields });
  }

  /** @param {string} id */
  drop(id) {
    this.#make({ id });
  }

  /** Makes a list of a lone meme. */
  start() {
    for (const id of this.#memes.keys()) this.update(id, { listed: true });
  }

  /** Drops a lone example that holds nobody's work, so that trying another starts no list. */
  dropLoneExample() {
    const [meme] = this.#memes.values();
    if (meme?.example && !this.isList && !meme.draft && !meme.words.text && !meme.words.post)
      this.drop(meme.id);
  }

  clear() {
    this.#filter = "all";
    this.#make({});
  }

  /** @param {string} id @param {any} result */
  setResult(id, result) {
    const meme = this.get(id);
    if (!meme) return;
    const held = meme.result;
    const isRepeated = held && sameWords(held.asked, result.asked) && gistOf(held) === gistOf(result);
    // Our verdict comes again with each explanation, and must not wipe the opinion that followed it.
    if (result.second_opinion === "awaited" && isRepeated && held.ours)
      this.#show(meme, { ...held, round: result.round });
    else this.#show(meme, result);
  }

  /** Lays what came of a second opinion over the meme's result. @param {string} id @param {any} fields */
  setOpinion(id, fields) {
    const meme = this.get(id);
    if (meme?.result)
      this.#show(meme, { ...meme.result, opinion_error: null, ...fields, ours: gistOf(meme.result) });
  }

  /** Has the second opinions that failed asked for again. @param {Meme[]} memes */
  askAgain(memes) {
    for (const { id } of memes.filter(lacksOpinion)) this.setOpinion(id, { second_opinion: "awaited" });
  }

  /** @param {Meme} meme @param {any} result */
  #show(meme, result) {
    const newlyFlagged = result.row.verdict === policy.positive && verdictOf(meme) !== policy.positive;
    this.update(meme.id, { result, failure: null, blurred: meme.blurred || newlyFlagged });
  }

  /** Has the meme scored again, since a ruling may reach it. @param {string} id */
  outdate(id) {
    this.update(id, { round: Math.max(this.#tick(), (this.get(id)?.round ?? 0) + 1) });
  }

  /** @param {(meme: Meme) => boolean} which */
  retry(which) {
    for (const meme of this.all) {
      if (meme.failure && meme.file && which(meme)) this.update(meme.id, { failure: null });
    }
  }

  /** @param {string} id @param {{ text?: string, post?: string }} typed */
  type(id, typed) {
    this.update(id, { draft: { ...this.get(id)?.draft, ...typed } });
  }

  /** Makes what was typed the memes' words, so that they are scored again. */
  submitDrafts() {
    for (const { id, draft, words, result } of this.all) {
      if (!draft) continue;
      const text = (draft.text ?? words.text)?.trim() || null;
      const post = (draft.post ?? words.post)?.trim() || null;
      this.update(id, {
        words: { text: text === result?.read ? null : text, post },
        draft: null,
        failure: null,
      });
    }
  }

  /** @param {string | undefined} id */
  choose(id) {
    this.hold();
    this.#chosen = id;
    this.submitDrafts();
    this.#settle();
  }

  /** The meme on show stays, whatever arrives. */
  hold() {
    this.#following = false;
  }

  /** For a new batch: show the worst undecided meme, as they come in. */
  follow() {
    this.#filter = "all";
    this.#following = true;
    this.#settle();
  }

  /** @param {string} filter */
  showOnly(filter) {
    this.#filter = filter;
    this.choose((this.#next() ?? this.shown[0])?.id);
  }

  /** @param {1 | -1} step */
  move(step) {
    const { shown, chosen } = this;
    const next = chosen ? shown[shown.indexOf(chosen) + step] : shown.at(step > 0 ? 0 : -1);
    if (next) this.choose(next.id);
  }

  /**
   * Decides a meme that is no longer waiting, and goes to the worst undecided one.
   * @param {string} id
   * @param {string} choice
   */
  decide(id, choice) {
    const meme = this.get(id);
    if (!meme || verdictOf(meme) === "waiting") return;
    this.hold();
    this.update(id, { decisions: [...meme.decisions, { choice, at: this.#tick() }] });
    this.choose(this.#next()?.id);
    this.dispatchEvent(new MessageEvent("decided", { data: id }));
  }

  /** Takes the last decision back, and shows its meme. */
  undo() {
    const meme = this.lastDecided;
    if (!meme) return;
    const decisions = meme.shared ? [] : meme.decisions.slice(0, -1);
    if (!passes({ ...meme, decisions }, this.#filter)) this.#filter = "all";
    this.choose(meme.id);
    this.update(meme.id, { decisions, listed: true });
    this.dispatchEvent(new MessageEvent("decided", { data: meme.id }));
  }

  #next() {
    return this.shown.find((meme) => !decisionOf(meme) && verdictOf(meme) !== "waiting");
  }

  /** @param {Change} change */
  #make(change) {
    if (!this.get(change.id ?? "")?.shared) this.#keep(change);
    this.apply(change);
  }

  /** @param {Meme} meme */
  #put(meme) {
    this.#memes.set(meme.id, meme);
    this.#latest = Math.max(this.#latest, meme.added, meme.decisions.at(-1)?.at ?? 0);
  }

  /** Later than all before it, even if the clock is set back. */
  #tick() {
    return Math.max(this.#now(), this.#latest + 1);
  }

  #settle() {
    if (!this.chosen || this.#following) this.#chosen = this.#next()?.id;
    this.dispatchEvent(new Event("change"));
  }
}
