// Keeps the shared queue's memes in the list, and sends the decisions on them. It touches no DOM.
//
// A decision is stored in the browser until the server says that it is saved, and is resent until then.
// Its key is `meme-models:decision:PERSON:ID`, and its value is a `Choice` as JSON.

import { messageOf } from "../shared/status.js";
import { decisionOf, policy } from "./list.js";

/**
 * @typedef {object} Shared
 * @property {string} meme Its id in the pool.
 * @property {string} stamp It changes whenever the server has news of the meme.
 * @property {string | null} version The last decision on it that this page knows of.
 * @property {number} through
 * @property {boolean} escalated
 * @property {string[]} posts
 * @property {number} times
 * @property {boolean} post_alone
 * @property {any[]} history
 *
 * @typedef {{ id: string, meme: string, choice: string, after: string | null, through: number }} Choice
 */

const BROWSER = "meme-models:browser";
const AT_ONCE = 100;

const randomId = () => Math.random().toString(36).slice(2);
/** @param {string} meme */
const idOf = (meme) => `shared-${meme}`;

/** Fires "change", and "refused" with the reason as its `data`. */
export class SharedQueue extends EventTarget {
  /** Whether the person is working on it. */
  isOn = false;
  /** Whether they are looking at it, and so keep their claim. */
  isWatched = true;
  /** How many memes wait, once that is known. @type {number | undefined} */
  waiting;
  /** Why the last request failed, if it did. */
  trouble = "";
  #person = "";
  #mustLeave = false;
  #made = 0;
  /** @type {Promise<void>} */
  #turn = Promise.resolve();
  #turns = 0;
  /** @type {Set<string>} */
  #fetching = new Set();
  #list;
  #ask;
  #storage;

  /**
   * @param {import("./list.js").MemeList} list
   * @param {(person: string, endpoint: string, body: object) => Promise<any>} ask
   * @param {import("../shared/storage.js").BrowserStorage} storage
   */
  constructor(list, ask, storage) {
    super();
    [this.#list, this.#ask, this.#storage] = [list, ask, storage];
    list.addEventListener("decided", (event) => this.#decided(/** @type {MessageEvent} */ (event).data));
    list.addEventListener("change", () => this.#fetchChosen());
  }

  /** The person's decisions that are not saved yet, oldest first. @returns {Choice[]} */
  get unsaved() {
    const keys = this.#storage.keys().filter((key) => key.startsWith(this.#keyOf("")));
    return keys.sort().flatMap((key) => JSON.parse(this.#storage.get(key) ?? "[]"));
  }

  /** @param {string} person @param {boolean} isOn */
  set(person, isOn) {
    if (person === this.#person && isOn === this.isOn) return;
    this.#mustLeave = this.isOn && person === this.#person;
    [this.#person, this.isOn] = [person, isOn];
    this.#dropAllBut([]);
    this.dispatchEvent(new Event("change"));
  }

  /** Sends the unsaved decisions, and brings the list up to date. It never throws. */
  sync() {
    if (this.#turns > 1) return this.#turn;
    this.#turns += 1;
    this.#turn = this.#turn.then(async () => {
      this.trouble = await this.#syncOnce().then(() => "", messageOf);
      this.#turns -= 1;
      this.#fetchChosen();
      this.dispatchEvent(new Event("change"));
    });
    return this.#turn;
  }

  /** @param {string} id */
  #keyOf(id, person = this.#person) {
    return `meme-models:decision:${person}:${id}`;
  }

  /** @param {string} listed */
  #decided(listed) {
    const meme = this.#list.get(listed);
    if (!meme?.shared) return;
    const { shared } = meme;
    const id = `${Date.now()}-${String(this.#made++).padStart(6, "0")}-${randomId()}`;
    const choice = {
      id,
      meme: shared.meme,
      choice: decisionOf(meme) ?? "undo",
      after: shared.version,
      through: shared.through,
    };
    this.#storage.set(this.#keyOf(id), JSON.stringify(choice));
    this.#list.update(listed, { shared: { ...shared, version: id, stamp: "" } });
    this.dispatchEvent(new Event("change"));
    this.sync();
  }

  async #syncOnce() {
    const [person, isOn, made] = [this.#person, this.isOn, this.#made];
    const working = isOn ? this.isWatched || null : this.#mustLeave ? false : null;
    // While the Hub is away the oldest stay unsaved, and must not hold up the newest.
    const choices = this.unsaved.filter((_, at, all) => at < AT_ONCE || at >= all.length - AT_ONCE);
    const browser = this.#storage.get(BROWSER) ?? randomId();
    this.#storage.set(BROWSER, browser);
    const stamps = this.#list.all.flatMap(({ shared }) => (shared ? [[shared.meme, shared.stamp]] : []));
    const reply = await this.#ask(person, "queue/sync", {
      browser,
      working,
      choices,
      drawn: Object.fromEntries(stamps),
    });
    for (const [at, { status, reason }] of reply.receipts.entries()) {
      if (status !== "pending") this.#storage.remove(this.#keyOf(choices[at].id, person));
      if (reason) this.dispatchEvent(new MessageEvent("refused", { data: reason }));
    }
    if (working === false) this.#mustLeave = false;
    this.waiting = reply.waiting;
    // After a decision that this reply knows nothing of, the next one is already on its way.
    if (!working || !this.isOn || person !== this.#person || made !== this.#made) return;
    for (const { meme, stamp, card } of reply.memes) if (card) this.#show(meme, stamp, card);
    this.#dropAllBut(reply.memes.map((/** @type {Shared} */ { meme }) => meme));
  }

  /** @param {string} meme @param {string} stamp @param {any} card */
  #show(meme, stamp, { name, added, post, decision, shared, result }) {
    const [id, words] = [idOf(meme), { text: null, post }];
    const before = this.#list.get(id);
    const blurred = before?.blurred ?? result.row.verdict === policy.positive;
    const decisions = decision && decision.choice !== "undo" ? [decision] : [];
    const fields = {
      id,
      added,
      name,
      size: 0,
      words,
      decisions,
      blurred,
      result: { ...result, asked: words },
    };
    this.#list.apply({ id, fields: { ...fields, shared: { ...shared, meme, stamp } } });
    // It was decided elsewhere while it was on show here, so the next one takes its place.
    if (before && !decisionOf(before) && decisions.length && this.#list.chosen?.id === id)
      this.#list.choose(undefined);
  }

  /** @param {string[]} kept */
  #dropAllBut(kept) {
    for (const { id, shared } of this.#list.all)
      if (shared && !kept.includes(shared.meme)) this.#list.drop(id);
  }

  /** Fetches the file of the meme on show. If that fails, the next `sync` tries again. */
  async #fetchChosen() {
    const { id = "", shared, file } = this.#list.chosen ?? {};
    if (!shared || file || this.#fetching.has(id)) return;
    this.#fetching.add(id);
    const fetched = await this.#ask(this.#person, "owner/picture", { meme: shared.meme }).catch(() => null);
    this.#fetching.delete(id);
    if (fetched) this.#list.update(id, { file: fetched });
  }
}
