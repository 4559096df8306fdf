// The guidelines, and then any practice round that the policy has. Nothing is recorded.

import { el, fill } from "../shared/dom.js";
import { holdUntilSeen } from "../shared/gestures.js";
import { ballot } from "./ballot.js";
import { session } from "./session.js";
import { button, count, hint, panel, row } from "./widgets.js";

/** A made-up meme, which stands in for a picture. */
export const described = ({ picture, text }) =>
  el("div", { class: "described" }, picture && hint(`Imagine a picture: ${picture}`), el("strong", {}, text));

export function practice(tab) {
  const { practice: items } = session.words;
  const root = el("div", { class: "stack" });
  const finish = tab.status.trying(() => session.prefer({ practised: true }));

  function show(...children) {
    fill(root, children);
    tab.focusOn(root.querySelector("[tabindex]"));
  }

  function ask(place) {
    const item = items[place];
    show(
      el(
        "div",
        { class: "bar" },
        el("strong", {}, `Practice ${place + 1} of ${items.length}. These answers do not count.`),
        button("Skip the practice", finish, { key: "q", class: "quiet" }),
      ),
      ballot({
        picture: async () => described(item),
        caption: item.text,
        blurred: session.me.preferences.blur,
        say: (message) => tab.status.say(message),
        onVote: (vote) => explain(place, vote.label),
      }),
    );
  }

  function explain(place, label) {
    const item = items[place];
    const last = place + 1 === items.length;
    show(
      panel(
        `${label === item.answer ? "Right:" : "The guidelines say:"} ${session.inWords(item.answer)}`,
        el("p", { class: "written" }, item.because),
        row(
          button(last ? "Start labelling" : "Next", last ? finish : () => ask(place + 1), {
            key: "Enter",
            class: "primary",
          }),
        ),
      ),
    );
    holdUntilSeen(root, [...root.querySelectorAll("button")]);
  }

  const [words, start] = items.length
    ? [`Try ${count(items.length, "practice meme")}`, () => ask(0)]
    : ["Start labelling", finish];
  show(
    panel(
      `What counts as ${session.inWords(session.classes[0])}`,
      el("p", { class: "written" }, session.me.guidelines.text),
      row(button(words, start, { key: "Enter", class: "primary" })),
    ),
  );
  return root;
}
