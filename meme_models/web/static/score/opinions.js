// Fetches the second opinions that results wait for. It has turns of its own, so no verdict waits behind one.
// It touches no DOM.

import { messageOf } from "../shared/status.js";
import { awaitsOpinion } from "./list.js";
import { fileOf } from "./runner.js";

/** @typedef {import("./list.js").Meme} Meme */

// A browser has six connections to a server, and scoring needs the rest.
const AT_ONCE = 2;

export class OpinionRunner {
  /** @type {Map<string, { result: any, stop: AbortController }>} */
  #running = new Map();
  #list;
  #ask;

  /** @param {import("./list.js").MemeList} list @param {import("./runner.js").Score} ask */
  constructor(list, ask) {
    this.#list = list;
    this.#ask = ask;
    list.addEventListener("change", () => this.#plan());
  }

  #plan() {
    for (const [id, { result, stop }] of this.#running) {
      const meme = this.#list.get(id);
      if (meme && awaitsOpinion(meme) && meme.result === result) continue;
      stop.abort();
      this.#running.delete(id);
    }
    const chosen = this.#list.chosen;
    for (const meme of chosen ? [chosen, ...this.#list.all] : this.#list.all) {
      const room = this.#running.size < AT_ONCE + Number(meme === chosen);
      if (room && awaitsOpinion(meme) && !this.#running.has(meme.id)) this.#run(meme);
    }
  }

  /** @param {Meme} meme */
  async #run(meme) {
    const { id, result } = meme;
    const stop = new AbortController();
    this.#running.set(id, { result, stop });
    const reply = await this.#ask(/** @type {File} */ (fileOf(meme)), result.asked, stop.signal).catch(
      (error) => ({ second_opinion: "failed", opinion_error: messageOf(error) }),
    );
    if (!stop.signal.aborted) this.#list.setOpinion(id, reply);
  }
}
