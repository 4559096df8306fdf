// The first screen's demo: the served model's verdict under each of its four memes.

import { fill } from "../shared/dom.js";
import { contentOf, request } from "../shared/http.js";
import { server } from "../shared/server.js";

/** @param {HTMLElement} root */
export function wireDemo(root) {
  const cells = [...root.querySelectorAll("button")];
  let isAsked = false;

  /** @param {(cell: HTMLElement) => string} words */
  function label(words) {
    for (const cell of cells) fill(/** @type {Element} */ (cell.querySelector("[data-score]")), words(cell));
  }

  async function ask() {
    if (isAsked || !root.offsetParent) return;
    if (server.down || server.loading || server.error)
      return label(() => (server.loading ? "Loading the model…" : "No score yet"));
    isAsked = true;
    label(() => "Scoring…");
    try {
      const verdicts = await request("page/demo").then(contentOf);
      label((cell) => {
        const { verdict, headline, figure } = verdicts[cell.dataset.example ?? ""];
        cell.dataset.verdict = verdict;
        return figure ? `${headline} (${figure})` : headline;
      });
    } catch {
      isAsked = false;
      label(() => "No score yet");
    }
  }

  server.addEventListener("change", ask);
  // While it is out of sight, the server is spared the work.
  new ResizeObserver(() => isAsked || server.check().then(ask)).observe(root);
}
