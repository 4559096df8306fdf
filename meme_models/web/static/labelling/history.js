// A meme's history, for the Score and Manage tabs.

import { download, el } from "../shared/dom.js";
import { ask, session } from "./session.js";

/** @param {string} [meme] With none, every meme's. */
export async function downloadHistory(meme) {
  download(
    meme ? `history-${meme}.csv` : "history.csv",
    "text/csv",
    await ask("owner/history.csv", { meme }),
  );
}

const stepOf = ({ time, by, action, ruling, reversed }) =>
  el(
    "li",
    {},
    el(reversed ? "s" : "span", {}, action, ruling && ` (${session.inWords(ruling)})`),
    reversed && ", reversed",
    " · ",
    el(
      "small",
      {},
      by && [el("bdi", {}, by), ", "],
      el(
        "time",
        { datetime: time },
        new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
      ),
    ),
  );

/**
 * @param {any[]} steps Oldest first.
 * @param {(event: Event) => unknown} onDownload
 * @param {string} [buttonClass]
 */
export function historyFold(steps, onDownload, buttonClass) {
  return (
    steps.length > 0 &&
    el(
      "details",
      { open: steps.some(({ action }) => action !== "Queued") },
      el("summary", {}, "History"),
      el("ol", {}, steps.map(stepOf)),
      el("button", { type: "button", class: buttonClass, onclick: onDownload }, "Download its history"),
    )
  );
}
