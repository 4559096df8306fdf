// Deciding, by button and by key: the count, undo, and the end of the list.

import { fill } from "../shared/dom.js";
import { holdUntilSeen, TOO_SOON } from "../shared/gestures.js";
import { TAB } from "../shared/gradio.js";
import { decisionOf, verdictOf } from "./list.js";

const MOVE_KEYS = { ArrowRight: 1, ArrowLeft: -1 };
const DONE = { keep: "Kept", remove: "Removed", violation: "Removed", escalate: "Escalated" };

/**
 * @param {import("./list.js").MemeList} list
 * @param {import("./shared_queue.js").SharedQueue} queue
 */
export function wireDecisions(root, parts, list, queue) {
  const buttons = [...parts.decisions.querySelectorAll("[data-decision]")];
  const say = (part, words) => part.textContent !== words && fill(part, words);
  /** The meme that the buttons are aimed at, with the verdict and the shared queue's news that it is shown with. */
  let aim = { id: "", verdict: "", news: "", missed: false };

  function draw() {
    const { chosen, lastDecided } = list;
    const [all, undecided, waiting] = ["all", "undecided", "waiting"].map((filter) => list.count(filter));
    parts.result.hidden = !all && !queue.isOn;
    parts.decisions.hidden = !list.isList;
    const [id, verdict] = chosen ? [chosen.id, verdictOf(chosen)] : ["", ""];
    const news = chosen?.shared
      ? JSON.stringify([chosen.shared.posts, chosen.shared.version, Boolean(chosen.file)])
      : "";
    if (id !== aim.id || verdict !== aim.verdict || news !== aim.news) {
      aim = { id, verdict, news, missed: false };
      if (chosen) holdUntilSeen(parts.meme, [...buttons, parts.drop]);
    }
    for (const button of buttons) {
      if (button.dataset.for)
        button.hidden = (button.dataset.for === "shared") !== (chosen ? Boolean(chosen.shared) : queue.isOn);
      // A shared meme's thumbnail is too small to judge by, and may be of another frame.
      button.disabled =
        !chosen ||
        verdict === "waiting" ||
        Boolean(chosen.shared && !chosen.file && button.dataset.decision !== "escalate");
      button.ariaPressed = Boolean(chosen && decisionOf(chosen) === button.dataset.decision);
    }
    parts.undo.disabled = !lastDecided;
    say(
      parts.count,
      queue.isOn
        ? `${queue.waiting?.toLocaleString() ?? "Some"} waiting`
        : `Decided ${all - undecided} of ${all}`,
    );
    const last = lastDecided ? `${DONE[decisionOf(lastDecided) ?? ""]} ${lastDecided.name}` : "";
    say(parts.last, aim.missed ? TOO_SOON : last);

    parts.end.hidden = Boolean(chosen);
    const elsewhere = list.all.filter((meme) => !decisionOf(meme) && verdictOf(meme) !== "waiting").length;
    parts.showRest.hidden = !elsewhere;
    const [headline, advice] = elsewhere
      ? ["The end of this filter", `Outside it, ${elsewhere} undecided.`]
      : waiting
        ? ["Waiting for the next meme", `${waiting} still to be scored. The next one comes up by itself.`]
        : queue.isOn
          ? [
              "Waiting for the next meme",
              queue.trouble || "It comes up by itself, as soon as the shared queue has one for you.",
            ]
          : ["The end of the list", "Every meme is decided. Download the CSV, then clear the list."];
    say(parts.endHeadline, headline);
    say(parts.endAdvice, advice);
  }

  function bringIntoView() {
    const { top } = parts.result.getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2.5) parts.result.scrollIntoView();
  }

  function decide(choice) {
    list.decide(aim.id, choice);
    bringIntoView();
  }

  function undo() {
    list.undo();
    bringIntoView();
  }

  function onKey(event) {
    const typing = event.target.matches?.("textarea, select, input:not([type=checkbox], [type=file])");
    const elsewhere = !root.offsetParent || parts.result.hidden || parts.poolDialog.open;
    if (elsewhere || typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const [letter, { chosen }] = [event.key.toLowerCase(), list];
    const decision =
      list.isList && buttons.find((button) => !button.hidden && button.ariaKeyShortcuts === letter);
    if (event.key in MOVE_KEYS && !event.target.matches?.(TAB)) list.move(MOVE_KEYS[event.key]);
    else if (event.repeat) return;
    else if (decision) decision.click();
    else if (letter === "z") undo();
    else if (letter === "b" && chosen) list.update(chosen.id, { blurred: !chosen.blurred });
    else if (letter === "c" && chosen && !chosen.shared) parts.caption.focus();
    else return;
    list.hold();
    event.preventDefault();
  }

  document.addEventListener("keydown", onKey);
  for (const type of ["pointerdown", "focusin"]) parts.result.addEventListener(type, () => list.hold());
  for (const button of buttons) button.addEventListener("click", () => decide(button.dataset.decision));
  parts.result.addEventListener("toosoon", () => {
    aim.missed = true;
    draw();
  });
  parts.undo.addEventListener("click", undo);
  parts.showRest.addEventListener("click", () => list.showOnly("undecided"));
  for (const source of [list, queue]) source.addEventListener("change", draw);
  return { bringIntoView };
}
