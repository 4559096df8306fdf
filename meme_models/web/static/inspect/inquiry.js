// One request for an explanation, and as much of its reply as has come. It touches no DOM.

import { gistOf, isCurrent, policy } from "../score/list.js";
import { fileOf } from "../score/runner.js";
import { CUT_OFF, ServerError } from "../shared/http.js";
import { isRefusal, retryDelayMs, stream } from "../shared/scoring.js";
import { server } from "../shared/server.js";

/** @typedef {import("../score/list.js").Meme} Meme */
/** @typedef {{ model?: string, struck: number[] }} View With no model, it is the list's. */

export class Inquiry {
  /** The parts of /page/explain: `listed`, `other`, `what_if`, `explanation`, `regions`, `report`, `type`.
   * @type {any} */
  reply = {};
  /** @type {unknown} */
  failure = null;
  isQueued = false;
  #stop = new AbortController();

  /** @param {Meme} meme @param {View} view */
  constructor({ id, words, round, result }, view) {
    this.id = id;
    this.asked = words;
    this.round = round;
    this.view = view;
    this.hadOpinion = Boolean(result.row.opinion);
  }

  /** Whether it is about the meme as the list has it now. @param {Meme} meme */
  isAbout(meme) {
    if (meme.id !== this.id || !isCurrent(meme, this)) return false;
    // The report must have the opinion that has come since.
    if (meme.result.row.opinion && !this.hadOpinion) return false;
    return !this.reply.listed || gistOf(this.reply.listed) === gistOf(meme.result);
  }

  stop() {
    this.#stop.abort();
  }

  /**
   * Asks until it is answered, refused or stopped. The meme's verdict goes to the list, which alone holds it.
   * @param {import("../score/list.js").MemeList} list
   * @param {() => void} onNews
   */
  async run(list, onNews) {
    for (let failures = 1; !this.#stop.signal.aborted; failures += 1) {
      try {
        return await this.#ask(list, onNews);
      } catch (error) {
        if (this.#stop.signal.aborted) return;
        await server.check();
        this.failure = error;
        onNews();
        if (isRefusal(error)) return;
        await new Promise((done) => setTimeout(done, retryDelayMs(failures)));
      }
    }
  }

  /** @param {import("../score/list.js").MemeList} list @param {() => void} onNews */
  async #ask(list, onNews) {
    const { id, asked, round } = this;
    const { signal } = this.#stop;
    const file = /** @type {File} */ (fileOf(/** @type {Meme} */ (list.get(id))));
    const onBusy = () => {
      this.isQueued = true;
      onNews();
    };
    for await (const part of stream("explain", file, { ...asked, ...this.view }, { signal, onBusy })) {
      if (signal.aborted) return;
      Object.assign(this, { reply: { ...this.reply, ...part }, failure: null, isQueued: false });
      if (part.listed) list.setResult(id, { ...part.listed, asked, round });
      if (part.other?.row.verdict === policy.positive && !this.view.struck.length)
        list.update(id, { blurred: true });
      onNews();
    }
    if (!this.reply.report) throw new ServerError(CUT_OFF);
  }
}
