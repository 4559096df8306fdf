// The buttons, fields and panels that the Label and Manage tabs are made of.

import { el } from "../shared/dom.js";
import { playerOf } from "../shared/player.js";

/** @typedef {{ key?: string, [attribute: string]: unknown }} Keyed `key` is the control's keyboard shortcut. */

const KEY_NAMES = { " ": "Space", Escape: "Esc" };

export function keyHint(key) {
  return (
    key && el("kbd", { "aria-hidden": "true" }, KEY_NAMES[key] ?? (key.length > 1 ? key : key.toUpperCase()))
  );
}

function shortcut(key) {
  return key ? { "data-key": key, "aria-keyshortcuts": key === " " ? "Space" : key } : {};
}

/** @param {Keyed} [options] */
export function button(words, onclick, options = {}) {
  const { key, ...properties } = options;
  return el("button", { type: "button", onclick, ...shortcut(key), ...properties }, words, keyHint(key));
}

/** @param {Keyed} options */
export function tick(words, options) {
  const { key, ...properties } = options;
  const box = el("input", { type: "checkbox", ...shortcut(key), ...properties });
  return Object.assign(el("label", { class: "chip" }, box, words, keyHint(key)), { box });
}

export function field(words, input, key) {
  return el("label", { class: "field", ...shortcut(key) }, el("span", {}, words, keyHint(key)), input);
}

// A group of tick boxes, from pairs of value and words. With `single`, ticking one clears the others, and none need be ticked.
export function choices(
  legend,
  options,
  { keys = "", single = false, chosen = /** @type {string[]} */ ([]) } = {},
) {
  const boxes = () => [...group.querySelectorAll("input")];
  const onchange = ({ target }) => {
    if (single) for (const box of boxes()) box.checked &&= box === target;
  };
  const ticks = options.map(([value, words], place) =>
    tick(words, { key: keys[place], value, onchange, checked: chosen.includes(value) }),
  );
  const group = el("fieldset", {}, el("legend", {}, legend), row(ticks));
  return Object.assign(group, {
    chosen: () =>
      boxes()
        .filter((box) => box.checked)
        .map((box) => box.value),
  });
}

/** A picture that is ready to be shown, or a clip that is ready to be played. @param {Blob} file */
export async function imageOf(file, properties) {
  if (file.type.startsWith("video/"))
    return playerOf(file, { ...properties, "aria-label": properties.alt, alt: null });
  const image = el("img", { src: URL.createObjectURL(file), ...properties });
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  return image;
}

export const stylesheet = () =>
  el("link", { rel: "stylesheet", href: new URL("labelling.css", import.meta.url) });
export const row = (...children) => el("div", { class: "row" }, children);
export const hint = (...children) => el("p", { class: "hint" }, children);
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export const share = (right = 0, of = 0) =>
  of ? `${Math.round((100 * right) / of)}% of ${of.toLocaleString()}` : "–";

export function panel(title, ...children) {
  return el("section", { class: "panel", tabindex: -1 }, el("h2", {}, title), children);
}

/** A panel that stands in for a tab's work while there is none. */
export function empty(title, ...children) {
  return Object.assign(panel(title, ...children), { className: "panel empty" });
}

export function table(headings, rows) {
  const cells = (cellsOfRow) =>
    cellsOfRow.map((cell, place) => el("td", { "data-heading": headings[place] }, cell));
  return el(
    "table",
    {},
    el(
      "thead",
      {},
      el(
        "tr",
        {},
        headings.map((heading) => el("th", { scope: "col" }, heading)),
      ),
    ),
    el(
      "tbody",
      {},
      rows.map((cellsOfRow) => el("tr", {}, cells(cellsOfRow))),
    ),
  );
}
