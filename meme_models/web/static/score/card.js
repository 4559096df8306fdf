// The meme on show: its picture, verdict, caption and post.

import { inspect, stopInspecting } from "../inspect/main.js";
import { setCaption, wireCaptionBox } from "../shared/caption.js";
import { el, fill } from "../shared/dom.js";
import { openTab } from "../shared/gradio.js";
import { score } from "../shared/scoring.js";
import { messageOf } from "../shared/status.js";
import { isWaiting, sameWords } from "./list.js";
import { poolNote } from "./pool.js";
import { FILE_NOT_KEPT, fileOf } from "./runner.js";

const BEFORE_THE_WORDS = "Your words are kept, but the score is from before them. ";
const BEFORE_A_RULING = "The verdict is from before your latest ruling. ";

/** @param {import("./list.js").MemeList} list */
export function wireCard(parts, list) {
  const boxes = { text: parts.caption, post: parts.post };
  let shown;
  let inspected;
  let comparing = new AbortController();

  function draw() {
    if (inspected && !list.get(inspected)) {
      inspected = undefined;
      stopInspecting();
    }
    const [before, meme] = [shown, list.chosen];
    if (meme === before) return;
    shown = meme;
    parts.meme.hidden = !meme;
    const isAnother = meme?.id !== before?.id;
    if (isAnother || meme?.result !== before?.result) {
      comparing.abort();
      parts.others.open = false;
    }
    if (!meme) return;
    fill(parts.name, meme.name);
    if (isAnother || meme.result !== before.result || !meme.result) drawResult(meme);
    parts.verdict.ariaBusy = Boolean(meme.result) && isWaiting(meme);
    parts.veil.checked = meme.blurred;
    parts.preview.classList.toggle("mm-blurred", Boolean(meme.blurred));
    parts.known.hidden = !fill(parts.known, poolNote(meme)).textContent;
    drawFailure(meme);
    const words = { text: meme.words.text ?? meme.result?.read, post: meme.words.post, ...meme.draft };
    for (const [field, box] of Object.entries(boxes)) {
      if (isAnother || box !== document.activeElement || !document.hasFocus())
        setCaption(box, words[field] ?? "");
    }
  }

  /** @param {import("./list.js").Meme} meme */
  function drawResult({ result, failure }) {
    for (const part of ["frame", "veilSwitch", "captionForm", "others"]) parts[part].hidden = !result;
    if (!result)
      return fill(parts.verdict, el("p", { class: "mm-headline" }, failure ? "Not scored" : "Waiting"));
    // A new element: a browser shows the old picture until the new one is decoded, and by then unblurred.
    parts.preview = el("img", { src: result.preview, alt: "The meme" });
    fill(parts.frame, parts.preview);
    parts.verdict.innerHTML = result.verdict;
  }

  /** @param {import("./list.js").Meme} meme */
  function drawFailure({ failure, result, file, words }) {
    const since = result && sameWords(result.asked, words) ? BEFORE_A_RULING : BEFORE_THE_WORDS;
    const stale = result ? since : "";
    const problem = failure ? stale + failure.message : !file && FILE_NOT_KEPT;
    parts.failure.hidden = !problem;
    fill(parts.why, problem);
    parts.retry.hidden = !failure || !file;
    parts.drop.hidden = Boolean(result);
    parts.inspect.disabled = !file;
    parts.others.hidden = !file || !result;
  }

  async function askOtherModels() {
    comparing.abort();
    const file = fileOf(shown);
    if (!parts.others.open || !file) return;
    comparing = new AbortController();
    const { signal } = comparing;
    const cells = [...parts.others.querySelectorAll("[data-model]")];
    for (const cell of cells) cell.textContent = "Waiting…";
    for (const cell of cells) {
      const answer = await score(file, { ...shown.result.asked, model: cell.dataset.model }, { signal }).then(
        ({ headline, figure }) => `${headline}, ${figure ?? "no score"}`,
        messageOf,
      );
      if (signal.aborted) return;
      cell.textContent = answer;
    }
  }

  function seeWhy() {
    if (!parts.captionForm.reportValidity()) return;
    list.choose(shown.id);
    const { id, result, blurred, words } = shown;
    inspected = id;
    openTab("Inspect");
    const onCaption = (text, isFinished) => {
      list.type(id, { text });
      if (isFinished) list.submitDrafts();
    };
    inspect({ file: fileOf(shown), result, blurred, ...words, onCaption });
  }

  for (const [field, box] of Object.entries(boxes)) {
    wireCaptionBox(box);
    box.addEventListener("input", () => shown && list.type(shown.id, { [field]: box.value }));
    box.addEventListener("blur", () => list.submitDrafts());
  }
  parts.captionForm.addEventListener("submit", (event) => {
    event.preventDefault();
    list.submitDrafts();
    list.retry(({ id }) => id === shown.id);
  });
  parts.veil.addEventListener("change", () => list.update(shown.id, { blurred: parts.veil.checked }));
  parts.retry.addEventListener("click", () => list.retry(({ id }) => id === shown.id));
  parts.drop.addEventListener("click", () => list.drop(shown.id));
  parts.inspect.addEventListener("click", seeWhy);
  parts.others.addEventListener("toggle", () => shown && askOtherModels());
  list.addEventListener("change", draw);
}
