// What comes with a meme of the shared queue: its posts and its history.

import { downloadHistory, historyFold } from "../labelling/history.js";
import { el, fill } from "../shared/dom.js";
import { Status } from "../shared/status.js";

const POST_ALONE = "Only the post stopped it, so removing it is no ruling on the picture.";

/** Gives the function that draws them. */
export function wirePosts(parts) {
  const line = el("p", { role: "alert", class: "mm-status" });
  const status = new Status(line);
  let drawn;

  return (/** @type {import("./list.js").Meme} */ { shared, result }) => {
    parts.posts.hidden = parts.history.hidden = !shared;
    if (!shared || shared.history === drawn) return;
    drawn = shared.history;
    const { meme, posts, times, post_alone, history } = shared;
    const quoted = (/** @type {string} */ text) => el("blockquote", { dir: "auto", tabindex: 0 }, text);
    const posted = times > 1 ? `Posted ${times} times` : "Posted";
    status.say();
    fill(
      parts.posts,
      el("b", {}, posts.length ? `${posted}, with` : `${posted} with no text`),
      posts.map(quoted),
      post_alone && el("p", { class: "mm-note" }, POST_ALONE),
      result.read && [el("b", {}, result.clip ? "Read and heard" : "Read on it"), quoted(result.read)],
    );
    fill(
      parts.history,
      historyFold(
        history,
        status.trying(() => downloadHistory(meme)),
        "mm-button mm-quiet",
      ),
      line,
    );
  };
}
