// One meme and the questions about it.

import { el, fill } from "../shared/dom.js";
import { holdUntilSeen } from "../shared/gestures.js";
import { veilPlayer } from "../shared/player.js";
import { messageOf } from "../shared/status.js";
import { session } from "./session.js";
import { suggestionNote } from "./suggestion.js";
import { button, choices, field, hint, row } from "./widgets.js";

const RETRY_MS = 3000;

// The control for one of the policy's details. Its `answer` is undefined while there is none.
function detailField({ ask, kind, choices: options, keys, required, publish }, before, maxlength) {
  const notes = [
    kind === "many" && "Choose one or more.",
    !required && "(optional)",
    publish && "It may be published.",
  ];
  const legend = [ask, ...notes].filter(Boolean).join(" ");
  if (kind === "text") {
    const box = el("textarea", { rows: 2, maxlength, dir: "auto" }, before);
    return { node: field(legend, box, keys), answer: () => box.value.trim() || undefined };
  }
  const node = choices(legend, options, { keys, single: kind === "one", chosen: [before].flat() });
  return { node, answer: () => (kind === "many" && node.chosen().length ? node.chosen() : node.chosen()[0]) };
}

// `picture` gives a promise of the node to show, and `answer` is a vote that was undone, to start from.
// `onReport` is absent in the practice round, and a preview brings the `words` of its own policy.
export function ballot({
  picture,
  caption,
  suggestion = undefined,
  answer = undefined,
  blurred,
  onVote,
  onReport = undefined,
  say,
  words = session.words,
}) {
  const { max_text: maxlength } = session.state;
  const [positive, negative] = words.classes;
  const before = /** @type {Record<string, any>} */ (answer ?? {});
  let loaded = false;

  const frame = el("div", { class: "frame" }, hint("Loading the meme…"));
  const cover = button("Show the meme", () => reveal(true), { key: " ", class: "cover" });
  const hide = button("Blur", () => reveal(false), { key: " ", class: "quiet" });
  const step = el("div", { class: "stack" });

  const details = words.details.map((one) => ({ ...one, ...detailField(one, before[one.id], maxlength) }));
  const type = choices("What kind of meme is it?", Object.entries(words.meme_types), {
    keys: "jkl",
    single: true,
    chosen: [before.meme_type],
  });
  const corrected = el("textarea", { rows: 2, maxlength }, caption);
  const asRead = corrected.value;
  corrected.value = before.caption ?? asRead;
  const note = el("textarea", { rows: 2, maxlength }, before.note);
  const extras = el(
    "div",
    { class: "stack", hidden: true },
    type,
    field("Correct the words", corrected, "x"),
    field("A note for the owner", note, "o"),
  );
  const more = button("Add details", () => seen() && showExtras(extras.hidden), {
    key: "m",
    class: "quiet",
    "aria-expanded": "false",
  });

  const report = onReport ? [button("Report", reportStep, { key: "r", class: "quiet" })] : [];

  const suggested = suggestion ? suggestionNote(suggestion) : null;

  const root = el(
    "div",
    { class: "ballot", tabindex: -1 },
    el("div", { class: "stage" }, frame, cover),
    el("div", { class: "stack" }, step, suggested, row(more, hide, report), extras),
  );

  function showExtras(open) {
    extras.hidden = !open;
    more.setAttribute("aria-expanded", open);
  }

  function reveal(shown) {
    blurred = !shown;
    frame.classList.toggle("blurred", blurred);
    frame.setAttribute("aria-hidden", blurred);
    veilPlayer(frame.querySelector("video"), blurred);
    cover.hidden = shown;
    hide.hidden = !shown;
    // Its words describe the meme.
    if (suggested) suggested.hidden = !shown;
    showExtras(shown && Boolean(note.value || type.chosen().length || corrected.value !== asRead));
    if (shown && loaded) holdUntilSeen(frame, [step, ...report]);
    if (root.matches(":focus-within")) root.focus({ preventScroll: true });
  }

  function seen() {
    say(blurred ? "Show the meme first." : loaded ? "" : "The meme has not loaded yet.");
    return loaded && !blurred;
  }

  function vote(label, answers = {}) {
    onVote({
      label,
      meme_type: type.chosen()[0],
      caption: corrected.value === asRead ? undefined : corrected.value.slice(0, maxlength),
      note: note.value.trim() || undefined,
      ...answers,
    });
  }

  function go(...children) {
    fill(step, children);
    if (root.isConnected) root.focus({ preventScroll: true });
  }

  const back = () => button("Back", firstStep, { key: "Escape" });

  function firstStep() {
    go(
      el("h2", { dir: "auto" }, words.question),
      el(
        "div",
        { class: "answers" },
        button(words.labels[positive], () => seen() && detailsStep(), { key: words.key }),
        button(words.labels[negative], () => seen() && vote(negative), { key: "n" }),
        button(words.labels.unsure, () => seen() && vote("unsure"), { key: "u" }),
        button(words.labels.skip, skipStep, { key: "s" }),
      ),
    );
  }

  function detailsStep() {
    const save = () => {
      const missing = details.find(({ required, answer }) => required && !answer());
      if (missing) say(`Answer “${missing.ask}” first.`);
      else vote(positive, Object.fromEntries(details.map(({ id, answer }) => [id, answer()])));
    };
    if (!details.length) return save();
    go(
      details.map(({ node }) => node),
      row(button(`Save as ${words.in_words[positive]}`, save, { key: "Enter", class: "primary" }), back()),
    );
  }

  function reasonStep(question, explanation, reasons, choose) {
    const buttons = reasons.map(([reason, text], place) =>
      button(text, () => choose(reason), { key: `${place + 1}` }),
    );
    go(
      el("h2", {}, question),
      explanation && hint(explanation),
      el("div", { class: "stack reasons" }, buttons),
      row(back()),
    );
  }

  function skipStep() {
    const reasons = [...Object.entries(words.skip_reasons), [undefined, "I would rather not look"]];
    reasonStep("Why skip it?", null, reasons, (skip_reason) => vote("skip", { skip_reason }));
  }

  function reportStep() {
    const explanation = `Nobody else will get it until the owner has looked. A meme that is only ${words.in_words[positive]} needs no report.`;
    reasonStep("Why report it?", explanation, Object.entries(words.report_reasons), onReport);
  }

  async function load() {
    try {
      fill(frame, await picture());
      loaded = true;
      reveal(!blurred);
    } catch (error) {
      fill(frame, hint(`The meme did not load. ${messageOf(error)} Trying again shortly.`));
      frame.classList.remove("blurred");
      frame.ariaHidden = "false";
      cover.hidden = true;
      setTimeout(() => root.isConnected && load(), RETRY_MS);
    }
  }

  load();
  holdUntilSeen(frame, [step, ...report]);
  reveal(!blurred);
  firstStep();
  return root;
}
