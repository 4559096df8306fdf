// The list as a CSV. It touches no DOM.

import { awaitsOpinion, decisionOf, isWaiting, policy } from "./list.js";

const FROM_THE_ROW = ["score", "verdict", "reason", "text", "model", "error"];
const LAST = ["known", "typed_caption", "post", "status", "language", "opinion"];
const FORMULA = /^[\t\r]|^\s*[=+\-@]/;

/** @param {string | null | undefined} text */
const asText = (text) => (text && FORMULA.test(text) ? `'${text}` : text);
/** With an apostrophe, it would name another file. @param {string} name */
const asPath = (name) => (FORMULA.test(name) ? `./${name}` : name);
/** @param {unknown} cell */
const quoted = (cell) => (typeof cell === "string" ? `"${cell.replaceAll('"', '""')}"` : (cell ?? ""));

/** @param {import("./list.js").Meme[]} memes */
export function csvOf(memes) {
  const columns = ["path", "decision", ...FROM_THE_ROW, ...policy.details, ...LAST];
  const rows = memes.map((meme) => {
    const cells = {
      ...meme.result?.cells,
      path: asPath(meme.name),
      decision: decisionOf(meme),
      error: asText(meme.failure?.message),
      typed_caption: asText(meme.words.text),
      post: asText(meme.words.post),
      status: meme.failure ? "failed" : isWaiting(meme) || awaitsOpinion(meme) ? "waiting" : "scored",
    };
    return columns.map((column) => quoted(cells[column]));
  });
  // The byte-order mark tells Excel that this is UTF-8.
  return `\uFEFF${[columns, ...rows].map((row) => row.join(",")).join("\r\n")}\r\n`;
}
