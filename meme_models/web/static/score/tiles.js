// The list as thumbnails, with its filters.

import { arrange, el, fill } from "../shared/dom.js";
import { lacksOpinion, verdictOf } from "./list.js";

/** @param {import("./list.js").MemeList} list */
export function wireTiles(parts, list) {
  const filters = new Map([...parts.filters.children].map((button) => [button.dataset.filter, button]));
  const tiles = new Map();
  let chosen;

  function tileOf(meme) {
    if (!tiles.has(meme.id)) {
      const onclick = () => {
        list.choose(meme.id);
        parts.result.scrollIntoView({ block: "nearest" });
      };
      const thumb = el("span", { class: "mm-thumb" }, el("img", { alt: "", hidden: true }), el("i"));
      const inside = [thumb, el("b"), el("small", {}, meme.name), el("em")];
      tiles.set(meme.id, {
        item: el("li", {}, el("button", { type: "button", title: meme.name, onclick }, inside)),
      });
    }
    const tile = tiles.get(meme.id);
    if (tile.meme !== meme) redraw(tile.item.firstChild, meme, tile.meme);
    tile.meme = meme;
    return tile.item;
  }

  function redraw(button, meme, before) {
    const [thumb, label, , decision] = button.children;
    const [picture, figure] = thumb.children;
    picture.classList.toggle("mm-blurred", Boolean(meme.blurred));
    if (meme.result?.preview && !before?.result?.preview)
      Object.assign(picture, { src: meme.result.preview, hidden: false });
    fill(figure, meme.result?.row.known ? "seen before" : meme.result?.figure);
    const { sign, headline, tone = "" } = filters.get(verdictOf(meme)).dataset;
    fill(label, `${sign} ${meme.result ? verdictOf(meme) : headline.toLowerCase()}`);
    const { choice, by } = meme.decisions.at(-1) ?? {};
    fill(decision, choice === "violation" ? "remove" : choice, by && el("bdi", {}, ` · ${by}`));
    Object.assign(button.dataset, { verdict: verdictOf(meme), level: tone });
  }

  function draw() {
    parts.queue.hidden = !list.isList;
    parts.retryAll.hidden = !list.all.some((meme) => (meme.failure && meme.file) || lacksOpinion(meme));
    for (const [filter, button] of filters) {
      fill(button.querySelector("b"), list.count(filter));
      button.hidden = ["failed", "waiting"].includes(filter) && !list.count(filter) && filter !== list.filter;
      button.ariaPressed = filter === list.filter;
    }
    for (const id of tiles.keys()) if (!list.get(id)) tiles.delete(id);
    const hadFocus = parts.tiles.contains(document.activeElement);
    const items = list.shown.map(tileOf);
    arrange(parts.tiles, items);
    const current = tiles.get(list.chosen?.id)?.item;
    const tabStop = items.includes(current) ? current : items[0];
    for (const item of items) {
      item.firstChild.ariaCurrent = item === current;
      item.firstChild.tabIndex = item === tabStop ? 0 : -1;
    }
    if (current && current !== chosen) {
      parts.tiles.scrollTop = current.offsetTop - (parts.tiles.clientHeight - current.offsetHeight) / 2;
      if (hadFocus) current.firstChild.focus({ preventScroll: true });
    }
    chosen = current;
  }

  for (const [filter, button] of filters) button.addEventListener("click", () => list.showOnly(filter));
  parts.retryAll.addEventListener("click", () => {
    list.retry(() => true);
    list.askAgain(list.all);
  });
  list.addEventListener("change", draw);
}
