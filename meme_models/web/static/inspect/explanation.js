// An explanation, on Inspect or under a result on Score: its words can be struck, and a line under them says what that does.

import { el, fill } from "../shared/dom.js";
import { Status } from "../shared/status.js";

/** @param {number[]} struck @param {number} place */
export const toggled = (struck, place) =>
  struck.includes(place) ? struck.filter((one) => one !== place) : [...struck, place];

/**
 * @param {HTMLElement} root
 * @param {(place: number) => void} strike Told of each word that is pressed.
 */
export function wireExplanation(root, strike) {
  const find = (selector) => /** @type {HTMLElement | null} */ (root.querySelector(selector));
  let html = "";
  /** Whether the explanation that is on its way is for a word that was pressed. */
  let pressed = false;

  function clear() {
    root.replaceChildren();
    html = "";
    pressed = false;
  }

  /** The words keep the focus and their place on the screen, whatever comes or goes above them. */
  function replace(explanation) {
    const focused =
      root.contains(document.activeElement) && document.activeElement?.getAttribute("data-place");
    const old = find(".mm-words");
    const [top, scrolled] = [old?.getBoundingClientRect().top ?? 0, old?.scrollTop ?? 0];
    root.innerHTML = html = explanation;
    const words = find(".mm-words");
    if (focused) find(`[data-place="${focused}"]`)?.focus({ preventScroll: true });
    if (!words) return;
    words.scrollTop = scrolled;
    if (pressed) scrollBy(0, words.getBoundingClientRect().top - top);
  }

  /** The map comes after the rest. @param {string | undefined} regions @param {unknown} problem */
  function drawRegions(regions, problem) {
    const place = find("[data-regions]");
    if (!place || place.querySelector("img")) return;
    if (regions) place.innerHTML = regions;
    else
      fill(
        place,
        el(
          "p",
          { class: "mm-status", "data-kind": problem ? "error" : "working" },
          problem ? "The regions are not measured yet." : "Covering each region in turn…",
        ),
      );
  }

  /**
   * @param {any} reply As much as has come.
   * @param {{ problem?: unknown, progress?: unknown, isQuiet?: boolean }} waiting Why the rest has not. With
   *   `isQuiet`, the line says nothing until a word is struck.
   */
  function draw({ explanation, regions, listed, other, what_if }, { problem, progress, isQuiet }) {
    if (explanation && explanation !== html) replace(explanation);
    root.ariaBusy = String(!explanation);
    if (explanation) drawRegions(regions, problem);
    const line = find("[data-what-if]");
    if (!line) return;
    const [status, before] = [new Status(line), line.textContent];
    const own = (other ?? listed)?.brief;
    if (problem) status.fail(problem);
    else if (!own) status.working(String(progress));
    else if (!what_if) status.say(isQuiet ? "" : `With no word struck: ${own}.`);
    else status.say(`Without the struck words: ${what_if}. The meme's own verdict stays: ${own}.`);
    if (pressed && line.textContent !== before) line.scrollIntoView({ block: "nearest" });
    if (explanation) pressed = false;
  }

  root.addEventListener("click", (event) => {
    const word = /** @type {Element} */ (event.target).closest("[data-place]");
    if (!(word instanceof HTMLElement)) return;
    word.ariaPressed = String(word.ariaPressed !== "true");
    // The page no longer shows what the server sent, so even the same reply must be drawn again.
    html = "";
    pressed = true;
    strike(Number(word.dataset.place));
  });
  return { draw, clear };
}
