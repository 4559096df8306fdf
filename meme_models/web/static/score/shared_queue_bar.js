// For an owner: the switch that starts work on the shared queue, and news of it.

import { session } from "../labelling/session.js";
import { storage, thisTab } from "../shared/storage.js";
import { decisionOf } from "./list.js";

const WORKING = "meme-models:shared-queue";
const SYNC_MS = 2000;
const AWAY_MS = 10 * 60_000;

/**
 * @param {import("./list.js").MemeList} list
 * @param {import("./shared_queue.js").SharedQueue} queue
 * @param {(message: string) => void} complain
 */
export function wireSharedQueue(root, parts, list, queue, complain) {
  let isOffered = false;
  let touchedAt = Date.now();

  function draw() {
    const { isOn, waiting, trouble, unsaved } = queue;
    parts.shared.hidden = !isOffered;
    parts.sharedSwitch.textContent = isOn ? "Leave the queue" : "Work the queue";
    parts.sharedSwitch.classList.toggle("mm-primary", !isOn);
    const news = [
      trouble || (waiting !== undefined && `has ${waiting.toLocaleString()} waiting.`),
      unsaved.length &&
        `${unsaved.length} of your decisions ${unsaved.length > 1 ? "are" : "is"} not saved yet.`,
    ];
    const line = `${trouble ? "cannot be read. " : ""}${news.filter(Boolean).join(" ")}`;
    if (parts.sharedNews.textContent !== line) parts.sharedNews.textContent = line;
    parts.sharedNote.hidden = !isOn;
    parts.ownNote.hidden = parts.clear.hidden = isOn && list.all.every(({ shared }) => shared);
  }

  function follow() {
    // While the server is away or restarting, nobody has signed out.
    if (session.state && !session.state.closed) isOffered = Boolean(session.state.has_queue);
    else if (!session.signedIn && !session.state?.closed) isOffered = false;
    queue.set(session.person, isOffered && thisTab.get(WORKING) === session.person);
    draw();
    poll();
  }

  function poll() {
    // A meme that nobody is looking at is soon free for the others.
    const isAway =
      Date.now() - touchedAt > AWAY_MS && list.all.some((meme) => meme.shared && !decisionOf(meme));
    queue.isWatched = !document.hidden && !isAway;
    if (isOffered && ((queue.isWatched && (root.offsetParent || queue.isOn)) || queue.unsaved.length))
      queue.sync();
  }

  parts.sharedSwitch.addEventListener("click", () => {
    if (queue.isOn) thisTab.remove(WORKING);
    else thisTab.set(WORKING, session.person);
    follow();
    // Once its first meme has come, since the page above it changes shape then.
    if (queue.isOn) queue.sync().then(() => parts.shared.scrollIntoView());
  });
  queue.addEventListener("refused", (event) =>
    complain(`Your decision did not count. ${/** @type {MessageEvent} */ (event).data}`),
  );
  for (const source of [queue, list]) source.addEventListener("change", draw);
  session.addEventListener("change", follow);
  addEventListener(
    "beforeunload",
    (event) => !storage.lasts && queue.unsaved.length && event.preventDefault(),
  );
  for (const type of ["keydown", "pointerdown", "pointermove"])
    document.addEventListener(type, () => {
      touchedAt = Date.now();
    });
  list.addEventListener("decided", () => queue.isOn && complain(""));
  document.addEventListener("visibilitychange", poll);
  setInterval(poll, SYNC_MS);
  follow();
}
