// The Inspect tab's table of what the papers' models say of a meme.

import { fileOf } from "../score/runner.js";
import { score } from "../shared/scoring.js";
import { messageOf } from "../shared/status.js";

/** @param {HTMLDetailsElement} fold */
export function wireOtherModels(fold) {
  /** @type {import("../score/list.js").Meme | undefined} */
  let shown;
  let asking = new AbortController();

  async function ask() {
    asking.abort();
    const [file, words] = [shown && fileOf(shown), shown?.words];
    if (!fold.open || !file) return;
    asking = new AbortController();
    const { signal } = asking;
    const cells = /** @type {HTMLElement[]} */ ([...fold.querySelectorAll("[data-model]")]);
    for (const cell of cells) cell.textContent = "Waiting…";
    for (const cell of cells) {
      const reply = score(file, { ...words, model: cell.dataset.model }, { signal });
      const answer = await reply.then(({ brief }) => brief, messageOf);
      if (signal.aborted) return;
      cell.textContent = answer;
    }
  }

  fold.addEventListener("toggle", ask);
  return {
    /** Closes the table, whose answers are for the meme as it was. */
    reset(meme) {
      shown = meme;
      asking.abort();
      fold.open = false;
    },
  };
}
