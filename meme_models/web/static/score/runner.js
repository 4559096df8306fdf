// Scores whatever waits in the list, a few at a time. It touches no DOM.

import { isRefusal, retryDelayMs } from "../shared/scoring.js";
import { messageOf } from "../shared/status.js";
import { mayBeCopy } from "./copies.js";
import { isCurrent, isWaiting } from "./list.js";

/** @typedef {import("./list.js").Meme} Meme */
/** @typedef {(file: File, words: import("./list.js").Words, signal: AbortSignal) => Promise<any>} Score */

const AT_ONCE = 4;
// A tab that was closed never says that it gave up.
const CLAIM_MS = 15_000;
export const FILE_NOT_KEPT = "This browser did not keep the file. Add it again.";

/** @param {Meme} meme */
export const fileOf = ({ file, name }) => file && new File([file], name);

export class Runner {
  /** @type {Map<string, { asked: import("./list.js").Words, round?: number, stop: AbortController }>} */
  #running = new Map();
  /** @type {Set<string>} */
  #elsewhere = new Set();
  /** How many times in a row each meme has failed. @type {Map<string, number>} */
  #failures = new Map();
  #list;
  #score;
  #claim;

  /**
   * @param {import("./list.js").MemeList} list
   * @param {Score} score
   * @param {(id: string) => void} claim Tells other tabs that this one has started on a meme.
   */
  constructor(list, score, claim) {
    this.#list = list;
    this.#score = score;
    this.#claim = claim;
    list.addEventListener("change", () => this.#plan());
  }

  /** Another tab has started on this meme. @param {string} id */
  leave(id) {
    this.#elsewhere.add(id);
    setTimeout(() => {
      this.#elsewhere.delete(id);
      this.#plan();
    }, CLAIM_MS);
  }

  /**
   * Scores again what a ruling may reach. That includes any meme whose first result is on its way.
   * @param {import("./copies.js").Ruled} ruled
   */
  askAgain(ruled) {
    const isStarted = (/** @type {Meme} */ { id }) => this.#running.has(id) || this.#elsewhere.has(id);
    const reached = this.#list.all.filter((meme) => (meme.result ? mayBeCopy(meme, ruled) : isStarted(meme)));
    for (const { id, file, shared } of reached) if (file && !shared) this.#list.outdate(id);
  }

  #plan() {
    for (const [id, request] of this.#running) {
      const meme = this.#list.get(id);
      if (meme && isWaiting(meme) && isCurrent(meme, request)) continue;
      request.stop.abort();
      this.#running.delete(id);
    }
    // Worst first, so corrections lead. The meme on show has a place of its own.
    const chosen = this.#list.chosen;
    for (const meme of chosen ? [chosen, ...this.#list.all] : this.#list.all) {
      const room =
        this.#running.size < AT_ONCE + Number(meme === chosen) &&
        (meme === chosen || !this.#elsewhere.has(meme.id));
      if (room && isWaiting(meme) && !this.#running.has(meme.id)) this.#run(meme);
    }
  }

  /** @param {Meme} meme */
  async #run(meme) {
    const { id, words, round } = meme;
    const stop = new AbortController();
    this.#running.set(id, { asked: words, round, stop });
    this.#claim(id);
    const file = fileOf(meme);
    try {
      const reply = await (file ? this.#score(file, words, stop.signal) : Promise.reject(FILE_NOT_KEPT));
      this.#failures.delete(id);
      if (!stop.signal.aborted) this.#list.setResult(id, { ...reply, asked: words, round });
    } catch (error) {
      if (stop.signal.aborted) return;
      this.#list.update(id, { failure: { message: messageOf(error), refused: isRefusal(error) } });
      if (!isRefusal(error)) this.#retryLater(id);
    }
  }

  /** @param {string} id */
  #retryLater(id) {
    const failures = (this.#failures.get(id) ?? 0) + 1;
    const { failure } = this.#list.get(id) ?? {};
    this.#failures.set(id, failures);
    setTimeout(() => this.#list.retry((meme) => meme.failure === failure), retryDelayMs(failures));
  }
}
