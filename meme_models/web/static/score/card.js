// The meme on show: its picture, verdict, caption and post.

import { inspect } from "../inspect/main.js";
import { el, fill } from "../shared/dom.js";
import { playerOf, veilPlayer } from "../shared/player.js";
import { server } from "../shared/server.js";
import { Status } from "../shared/status.js";
import { wireGlance } from "./glance.js";
import { awaitsOpinion, lacksOpinion } from "./list.js";
import { poolNote } from "./pool.js";
import { wirePosts } from "./posts.js";
import { FILE_NOT_KEPT } from "./runner.js";
import { staleNote, wireWords } from "./words.js";

const FETCHING = "The meme is being fetched.";
const WILL_RETRY = "It will be tried again.";
const WAITS_FOR_SERVER = "A new one will come when the server is back.";

/**
 * A clip, playing from its worst moment, or a picture. A shared meme's own file has all of its frames.
 * @param {import("./list.js").Meme} meme
 */
function viewOf({ result, file, shared, blurred }) {
  if (result.clip && file) {
    const player = playerOf(file, { poster: result.preview, "aria-label": "The clip" }, result.clip.seconds);
    veilPlayer(player, blurred);
    player.autoplay = !matchMedia("(prefers-reduced-motion: reduce)").matches;
    return player;
  }
  if (!(shared && file)) return el("img", { src: result.preview, alt: "The meme" });
  const src = URL.createObjectURL(file);
  return el("img", { src, alt: "The meme", onload: () => URL.revokeObjectURL(src) });
}

/** @param {import("./list.js").MemeList} list */
export function wireCard(parts, list) {
  let shown;
  let wasList;
  const opinionStatus = new Status(parts.opinionStatus);
  const glance = wireGlance(parts);
  const drawPosts = wirePosts(parts);
  const words = wireWords(parts, list, () => shown);

  function draw() {
    const [before, meme] = [shown, list.chosen];
    parts.lone.hidden = list.isList || !meme;
    // Open, it costs a second request for each meme, which someone with a list must ask for.
    if (list.isList !== wasList) parts.glance.open = !list.isList;
    wasList = list.isList;
    if (meme === before) return;
    shown = meme;
    parts.meme.hidden = !meme;
    const isAnother = meme?.id !== before?.id;
    glance.draw(meme);
    if (!meme) return parts.frame.querySelector("video")?.remove();
    fill(parts.name, meme.name);
    if (isAnother || meme.result !== before.result || !meme.result || meme.file !== before.file)
      drawResult(meme, isAnother ? undefined : before);
    parts.verdict.ariaBusy = Boolean(staleNote(meme));
    parts.veil.checked = meme.blurred;
    parts.preview.classList.toggle("mm-blurred", Boolean(meme.blurred));
    if (isAnother || meme.blurred !== before.blurred)
      veilPlayer(parts.frame.querySelector("video"), meme.blurred);
    drawPosts(meme);
    parts.captionForm.classList.toggle("mm-read-only", Boolean(meme.shared));
    parts.known.hidden = !fill(parts.known, poolNote(meme)).textContent;
    drawOpinion(meme);
    drawFailure(meme);
    words.draw(meme);
  }

  /**
   * @param {import("./list.js").Meme} meme
   * @param {import("./list.js").Meme} [before] The same meme, as it was last drawn.
   */
  function drawResult(meme, before) {
    const { result, failure, file } = meme;
    const heard = result?.clip?.heard;
    parts.heard.hidden = !fill(parts.heard, heard && [el("b", {}, "Heard: "), el("bdi", {}, heard)])
      .textContent;
    for (const part of ["frame", "veilSwitch", "captionForm"]) parts[part].hidden = !result;
    if (!result)
      return fill(parts.verdict, el("p", { class: "mm-headline" }, failure ? "Not scored" : "Waiting"));
    parts.verdict.innerHTML = result.verdict;
    if (result.clip && file === before?.file && result.clip.seconds === before?.result?.clip?.seconds) return;
    // A new element: a browser shows the old picture until the new one is decoded, and by then unblurred.
    parts.preview = viewOf(meme);
    fill(parts.frame, parts.preview);
  }

  /** @param {import("./list.js").Meme} meme */
  function drawOpinion(meme) {
    const { opinion_error } = meme.result ?? {};
    if (awaitsOpinion(meme))
      opinionStatus.working("Waiting for a second opinion, which may change this verdict…");
    else opinionStatus.fail(opinion_error ? `There is no second opinion. ${opinion_error}` : "");
    parts.askAgain.hidden = !lacksOpinion(meme);
  }

  /** @param {import("./list.js").Meme} meme */
  function drawFailure(meme) {
    const { failure, result, file } = meme;
    const isHeldUp = server.down && !failure && staleNote(meme);
    const problem = [
      (failure || isHeldUp) && staleNote(meme),
      isHeldUp && WAITS_FOR_SERVER,
      failure ? failure.message : !file && (meme.shared ? FETCHING : FILE_NOT_KEPT),
      failure && file && !failure.refused && WILL_RETRY,
    ]
      .filter(Boolean)
      .join(" ");
    parts.failure.hidden = !problem;
    fill(parts.why, problem);
    parts.retry.hidden = !failure || !file;
    parts.drop.hidden = Boolean(result);
    parts.inspect.disabled = !file;
  }

  function seeWhy() {
    if (!parts.captionForm.reportValidity()) return;
    inspect(shown.id);
    list.choose(shown.id);
  }

  parts.veil.addEventListener("change", () => list.update(shown.id, { blurred: parts.veil.checked }));
  parts.retry.addEventListener("click", () => list.retry(({ id }) => id === shown.id));
  parts.askAgain.firstChild.addEventListener("click", () => list.askAgain([shown]));
  parts.drop.addEventListener("click", () => list.drop(shown.id));
  parts.inspect.addEventListener("click", seeWhy);
  parts.startList.addEventListener("click", () => list.start());
  list.addEventListener("change", draw);
  server.addEventListener("change", () => shown && drawFailure(shown));
  return { revealVerdict: words.revealVerdict };
}
