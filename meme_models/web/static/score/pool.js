// For an owner or the local user: the dialog that asks the pool's question of decided memes, and news of their saving.

import { askFor, session } from "../labelling/session.js";
import { el, fill } from "../shared/dom.js";
import { decisionOf, isWaiting } from "./list.js";
import { isAnothers, isUnsaved, Rulings } from "./rulings.js";

const CHECK_MS = 5000;

const mayBeAdded = (meme) =>
  !meme.shared && decisionOf(meme) && meme.result && (!meme.ruling || meme.ruling.state === "refused");

const isOverruled = (meme) =>
  meme.ruling?.receipt &&
  meme.result?.row.known &&
  !isWaiting(meme) &&
  meme.result.row.known.label !== meme.ruling.label;

/**
 * What the pool has to do with this meme, in plain words.
 * @param {import("./list.js").Meme} meme
 */
export function poolNote(meme) {
  const { ruling, result } = meme;
  const named = (label) => session.inWords(label);
  if (ruling?.state === "refused") return `Not added to the pool. ${ruling.problem}`;
  const known = result?.row.known;
  if (!ruling)
    return known ? `Seen before: it is in your pool as ${named(known.label)} (id ${known.id}).` : "";
  if (isOverruled(meme))
    return `You ruled it ${named(ruling.label)}, but it is now in your pool as ${named(known.label)} (id ${known.id}).`;
  const news =
    ruling.state === "saved"
      ? `Saved in the pool as ${named(ruling.label)}. Change that on Manage.`
      : `Going to the pool as ${named(ruling.label)}: not saved yet.`;
  return `${news} ${ruling.warning ?? ""}`.trim();
}

function question(meme) {
  const answers = [
    ...session.classes.map((label) => [label, session.words.labels[label]]),
    ["", "Leave out"],
  ].map(([value, words]) =>
    el(
      "label",
      { class: "mm-switch" },
      el("input", { type: "radio", name: meme.id, value, checked: !value }),
      words,
    ),
  );
  const picture = el("img", { src: meme.result.preview, alt: "", class: meme.blurred && "mm-blurred" });
  return el(
    "li",
    { "data-choice": decisionOf(meme) },
    el("span", { class: "mm-thumb" }, picture),
    el(
      "fieldset",
      {},
      el("legend", {}, el("bdi", {}, meme.name), ` (you chose ${decisionOf(meme)})`),
      el("p", { class: "mm-note" }, el("bdi", {}, meme.words.text ?? meme.result.read)),
      el("p", { class: "mm-row" }, answers),
    ),
  );
}

/**
 * @param {import("./list.js").MemeList} list
 * @param {import("./runner.js").Runner} runner
 */
export function wirePool(parts, list, runner) {
  const rulings = new Rulings(list, askFor, (ruled) => runner.askAgain(ruled));
  /** Whom the dialog was opened for. */
  let by;
  const [allRemoved, allKept] = parts.poolForm.querySelectorAll("[data-all]");
  const answered = () => [...new FormData(parts.poolForm)].filter(([, label]) => label);

  function draw() {
    const memes = list.all;
    const unsaved = memes.filter(isUnsaved).length;
    const inState = (state) => memes.filter(({ ruling }) => ruling?.state === state);
    const [saved, refused] = [inState("saved"), inState("refused")];
    const opposed = memes.filter(({ ruling }) => ruling?.warning);
    const mayRule = session.state?.may_rule;
    parts.pool.hidden = !mayRule || (memes.length > 0 && memes.every(({ shared }) => shared));
    parts.pool.disabled = !memes.some(mayBeAdded);
    const absent = memes.find((meme) => isUnsaved(meme) && isAnothers(meme, session.person))?.ruling?.by;
    const hold = absent
      ? `The rulings of ${absent.name} wait until ${absent.name} signs in again on the Manage tab.`
      : !mayRule
        ? "Sign in again on the Manage tab."
        : rulings.trouble;
    const news = [
      saved.length && `${saved.length} saved in the pool.`,
      unsaved && `${unsaved} not saved in the pool yet: keep this list until then. ${hold}`,
      opposed.length &&
        `${opposed.length} against another ruling. ${opposed[0].name}: ${opposed[0].ruling?.warning}`,
      refused.length && `${refused.length} not added. ${refused[0].name}: ${refused[0].ruling?.problem}`,
    ];
    const line = news.filter(Boolean).join(" ").trim();
    if (parts.poolNews.textContent !== line) parts.poolNews.textContent = line;
  }

  async function send() {
    if (session.state?.may_rule) await rulings.send(session.person);
    draw();
  }

  function countAnswers() {
    parts.poolAdd.textContent = `Add ${answered().length} to the pool`;
    parts.poolAdd.disabled = !answered().length;
  }

  parts.pool.addEventListener("click", () => {
    const [positive, negative] = session.classes.map((label) => session.inWords(label));
    fill(parts.poolQuestion, `Which of these are ${positive}?`);
    fill(allRemoved, `All that I removed are ${positive}`);
    fill(allKept, `All that I kept are ${negative}`);
    fill(parts.poolMemes, list.all.filter(mayBeAdded).map(question));
    by = session.person ? { person: session.person, name: session.signedIn?.name } : undefined;
    countAnswers();
    parts.poolDialog.showModal();
  });
  for (const [place, button] of [allRemoved, allKept].entries()) {
    button.addEventListener("click", () => {
      for (const meme of parts.poolMemes.querySelectorAll(`[data-choice=${button.dataset.all}]`))
        meme.querySelectorAll("input")[place].checked = true;
      countAnswers();
    });
  }
  parts.poolForm.addEventListener("change", countAnswers);
  parts.poolCancel.addEventListener("click", () => parts.poolDialog.close());
  parts.poolForm.addEventListener("submit", () => {
    for (const [id, label] of answered())
      list.update(id, { ruling: { label: String(label), state: "unsent", by } });
    send();
  });
  list.addEventListener("change", draw);
  session.addEventListener("change", send);
  session.addEventListener("change", () => {
    if ((by?.person ?? "") !== session.person) parts.poolDialog.close();
  });
  session.addEventListener("ruled", (event) => runner.askAgain(/** @type {CustomEvent} */ (event).detail));
  setInterval(send, CHECK_MS);
}
