// The fold under a result: the scores of its words alone and its picture alone, and its words to strike.
// It is only a what-if, so nothing of it goes to the list.

import { toggled, wireExplanation } from "../inspect/explanation.js";
import { glance } from "../shared/scoring.js";
import { Status } from "../shared/status.js";
import { fileOf } from "./runner.js";

/** @typedef {import("./list.js").Meme} Meme */

const WAITING = "Waiting for the scores…";

/** All that the fold depends on. It quotes the verdict, which a post or a ruling can change. @param {Meme} [meme] */
const gistOf = (meme) => JSON.stringify([meme?.id, meme?.result.asked.text, meme?.result.brief]);

export function wireGlance(parts) {
  const status = new Status(parts.glanceStatus);
  const view = wireExplanation(parts.glanceBody, (place) => {
    struck = toggled(struck, place);
    ask();
  });
  /** @type {Meme | undefined} */
  let shown;
  /** @type {number[]} */
  let struck = [];
  /** @type {AbortController | undefined} */
  let asking;

  async function ask() {
    asking?.abort();
    asking = undefined;
    if (!shown || !parts.glance.open) return;
    asking = new AbortController();
    const [{ signal }, isFirst] = [asking, !parts.glanceBody.hasChildNodes()];
    const options = { text: shown.result.asked.text, struck };
    status.working(isFirst ? WAITING : "");
    view.draw({}, { progress: WAITING });
    try {
      const reply = await glance(/** @type {File} */ (fileOf(shown)), options, { signal });
      if (signal.aborted) return;
      status.say();
      view.draw({ ...reply, listed: shown.result }, { isQuiet: true });
    } catch (problem) {
      if (signal.aborted) return;
      if (isFirst) status.fail(problem);
      view.draw({}, { problem });
    }
  }

  /** @param {Meme | undefined} meme */
  function draw(meme) {
    const before = shown;
    shown = meme?.file && meme.result && !("untrained" in parts.glance.dataset) ? meme : undefined;
    parts.glance.hidden = !shown;
    if (gistOf(shown) === gistOf(before)) return;
    struck = [];
    view.clear();
    ask();
  }

  parts.glance.addEventListener("toggle", () => parts.glance.open !== Boolean(asking) && ask());
  return { draw };
}
