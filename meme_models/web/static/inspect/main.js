// The Inspect tab: a view of one meme of the Score tab's list, which holds its words and its verdict.
// All that this tab holds is how the meme is looked at: with which model, and less which words.

import { awaitsOpinion, sameWords } from "../score/list.js";
import { FILE_NOT_KEPT, fileOf } from "../score/runner.js";
import { staleNote, wireWords } from "../score/words.js";
import { download, partsOf } from "../shared/dom.js";
import { openTab } from "../shared/gradio.js";
import { DOWN, LOADING, server } from "../shared/server.js";
import { messageOf, Status } from "../shared/status.js";
import { thisTab } from "../shared/storage.js";
import { wireEngines } from "./engines.js";
import { toggled, wireExplanation } from "./explanation.js";
import { Inquiry } from "./inquiry.js";
import { wireOtherModels } from "./models.js";

/** @typedef {import("../score/list.js").Meme} Meme */

const INSPECTED = "meme-models:inspected";
const BUSY = "The server is busy. Waiting for a turn…";

/** The Score tab calls this once its list is open. @type {(list: import("../score/list.js").MemeList) => void} */
export let inspectFrom;
const listOpened = new Promise((resolve) => {
  inspectFrom = resolve;
});

/** @param {string} id */
export function inspect(id) {
  thisTab.set(INSPECTED, id);
  openTab("inspect");
}

export async function start(element) {
  const parts = partsOf(element);
  parts.back.addEventListener("click", () => openTab("score"));
  /** @type {import("../score/list.js").MemeList} */
  const list = await listOpened;
  const inspected = () => list.get(thisTab.get(INSPECTED) ?? "");
  const status = new Status(parts.status);
  const engines = wireEngines(parts);
  const otherModels = wireOtherModels(parts.others);
  const words = wireWords(parts, list, inspected);
  const explanation = wireExplanation(parts.explanation, strike);
  /** The meme as it was last drawn. @type {Meme | undefined} */
  let drawn;
  /** @type {Inquiry | undefined} */
  let inquiry;
  /** @type {import("./inquiry.js").View} */
  let view = { struck: [] };
  /** The words from before the corrections made here. One made anywhere else is not ours to undo. */
  let undoTo;
  let isTypedHere = false;
  /** The list's score with the caption as read, by post. @type {Map<string | null, string>} */
  const asRead = new Map();
  let verdictHtml;

  function draw() {
    const meme = inspected();
    parts.empty.hidden = Boolean(meme);
    parts.body.hidden = !meme;
    if (!meme || meme.id !== drawn?.id || !sameWords(meme.words, drawn.words)) otherModels.reset(meme);
    if (meme?.id !== drawn?.id) begin(meme);
    else if (meme && drawn) followWords(meme, drawn);
    drawn = meme;
    if (inquiry && !(meme && inquiry.isAbout(meme))) forget();
    if (!meme) return;
    if (!inquiry && meme.file && meme.result && element.offsetParent) {
      inquiry = new Inquiry(meme, view);
      inquiry.run(list, draw);
    }
    const reply = inquiry?.reply ?? {};
    drawVerdict(meme, reply);
    drawStatus(meme, reply);
    if (reply.type) parts.type.textContent = reply.type;
    parts.veil.checked = Boolean(meme.blurred);
    parts.report.disabled = !reply.report || Boolean(meme.draft);
    parts.reset.disabled = !undoTo && !view.struck.length;
    words.draw(meme);
  }

  /** @param {Meme | undefined} meme */
  function begin(meme) {
    view = { struck: [] };
    undoTo = undefined;
    asRead.clear();
    parts.model.selectedIndex = 0;
    parts.name.textContent = meme?.name;
    parts.type.textContent = "";
    engines.reset(meme && fileOf(meme));
  }

  /** @param {Meme} meme @param {Meme} before */
  function followWords(meme, before) {
    // The old words' places mean nothing in a new caption.
    if (meme.words.text !== before.words.text) view = { ...view, struck: [] };
    if (!isTypedHere && !sameWords(meme.words, before.words)) undoTo = undefined;
    if (meme.draft) return;
    isTypedHere = false;
    if (undoTo && sameWords(undoTo, meme.words)) undoTo = undefined;
  }

  function forget() {
    inquiry?.stop();
    inquiry = undefined;
    explanation.clear();
  }

  /** @param {Meme} meme @param {any} reply */
  function drawVerdict(meme, { other }) {
    const html = (other ?? meme.result)?.verdict ?? "";
    // The other model's verdict stays while it is asked again with other words struck.
    const stays = view.model && !other && parts.explanation.hasChildNodes();
    if (html !== verdictHtml && !stays) parts.verdict.innerHTML = verdictHtml = html;
    parts.verdict.ariaBusy = Boolean(staleNote(meme) || (view.model && !other && !stays));
  }

  /** @param {Meme} meme @param {any} reply */
  function drawStatus(meme, reply) {
    const waits = !reply.report;
    const failure = inquiry?.failure && messageOf(inquiry.failure);
    const problem = waits && (!meme.file ? FILE_NOT_KEPT : server.down ? DOWN : failure);
    const progress = waits && (server.loading ? LOADING : inquiry?.isQueued ? BUSY : "Working out why…");
    // Progress on a struck word is told under the words. Here, it would push them from under the finger.
    const working = !parts.explanation.hasChildNodes() && progress;
    const awaited = awaitsOpinion(meme) && "A second opinion is on its way.";
    const news = [staleNote(meme), awaited, !view.model && effectOfCaption(meme), problem || working];
    const line = news.filter(Boolean).join(" ");
    if (problem) status.fail(line);
    else if (working) status.working(line);
    else status.say(line);
    explanation.draw(reply, { problem, progress });
  }

  /** @param {Meme} meme */
  function effectOfCaption(meme) {
    if (!meme.result || staleNote(meme)) return "";
    const [{ text, post }, figure] = [meme.words, meme.result.figure ?? "no score"];
    if (text === null) asRead.set(post, figure);
    return text !== null && asRead.has(post) ? `With your caption: ${asRead.get(post)} → ${figure}.` : "";
  }

  /** @param {Partial<import("./inquiry.js").View>} change */
  function look(change) {
    view = { ...view, ...change };
    inquiry?.stop();
    inquiry = undefined;
    draw();
  }

  /** @param {number} place */
  function strike(place) {
    look({ struck: toggled(view.struck, place) });
  }

  parts.captionForm.addEventListener(
    "input",
    ({ target }) => {
      if (!(target instanceof HTMLTextAreaElement)) return;
      undoTo ??= drawn?.words;
      isTypedHere = true;
    },
    true,
  );
  parts.captionForm.addEventListener("submit", () => inquiry?.failure && look({}));
  parts.model.addEventListener("change", () => {
    forget();
    look({ model: parts.model.selectedIndex ? parts.model.value : undefined });
    words.revealVerdict();
  });
  parts.reset.addEventListener("click", () => {
    const restored = undoTo;
    undoTo = undefined;
    if (view.struck.length) look({ struck: [] });
    if (drawn && restored) list.update(drawn.id, { words: restored, draft: null, failure: null });
    words.revealVerdict();
  });
  parts.veil.addEventListener("change", () => list.update(drawn?.id ?? "", { blurred: parts.veil.checked }));
  parts.report.addEventListener("click", () => {
    download(`${drawn?.name.replace(/\.\w+$/, "")}-report.html`, "text/html", inquiry?.reply.report);
  });
  for (const source of [list, server]) source.addEventListener("change", draw);

  // A tab that is out of sight asks for nothing, so it catches up when it is opened.
  let wasOpen = false;
  new ResizeObserver(() => {
    const isOpen = Boolean(element.offsetParent);
    if (isOpen && !wasOpen) requestAnimationFrame(onOpened);
    wasOpen = isOpen;
  }).observe(element);

  function onOpened() {
    draw();
    // Unless it is on the tab bar, the focus was left on a tab that is hidden now.
    if (document.activeElement === document.body) parts.name.focus();
  }
}
