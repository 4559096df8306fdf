// A large model's suggestion, marked as a model's words.

import { el } from "../shared/dom.js";
import { session } from "./session.js";

/** The choices that a vote or a suggestion made, in the page's words. @param {Record<string, any>} answer */
export const chosenIn = (answer) =>
  session.words.details.flatMap(({ id, choices }) =>
    choices.filter(([name]) => [answer[id]].flat().includes(name)).map(([, words]) => words),
  );

/** @param {Record<string, any>} suggestion An owner's also has our model's `score`. */
export function suggestionNote(suggestion) {
  const { model, chance, reason, score } = suggestion;
  const chosen = chosenIn(suggestion);
  return el(
    "div",
    { class: "suggestion" },
    el("p", { class: "hint" }, "A suggestion from the model ", el("bdi", {}, model), ". It is not a vote."),
    el(
      "p",
      {},
      el("strong", {}, `${chance}% likely to be ${session.inWords(session.classes[0])}`),
      chosen.length > 0 && ` (${chosen.join(", ")})`,
      score != null && `. Our model's score is ${score.toFixed(2)}`,
      ".",
    ),
    reason && el("q", { dir: "auto" }, reason),
  );
}
