// Manage's panel on a bot's stream: the share that is stopped, the shared queue, and how often people disagree.

import { el, fill } from "../shared/dom.js";
import { downloadHistory } from "./history.js";
import { ask } from "./session.js";
import { button, count, hint, panel, row, share, table } from "./widgets.js";

const HOUR = 3600;

const percent = (fraction) => `${(100 * fraction).toFixed(1)}%`;

function age(seconds) {
  if (seconds < HOUR) return count(Math.floor(seconds / 60), "minute");
  return seconds < 48 * HOUR
    ? count(Math.floor(seconds / HOUR), "hour")
    : count(Math.floor(seconds / 24 / HOUR), "day");
}

export class Stream {
  #body = el("div", { class: "stack" });
  #shown = "";

  constructor(tab) {
    const download = tab.status.trying(() => downloadHistory());
    this.root = panel("Your stream", this.#body, row(button("Download the history (CSV)", download)));
    this.root.hidden = true;
  }

  async load() {
    const figures = await ask("queue/figures");
    const { days, calibrated, waiting, oldest_seconds, queue_days, flagged, review } = figures;
    const tiles = [
      ["Waiting", waiting.toLocaleString()],
      ["The oldest", waiting ? age(oldest_seconds) : "–"],
      ["Flags that people kept", share(flagged.kept, flagged.decided)],
      ["Reviews that people kept", share(review.kept, review.decided)],
    ];
    // Only when it changes, or nothing in it could be selected.
    const shown = JSON.stringify([days, tiles]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    this.root.hidden = !(days.length || waiting || flagged.decided || review.decided);
    const target = calibrated === null ? "Not calibrated" : percent(calibrated);
    fill(
      this.#body,
      el(
        "dl",
        { class: "tiles" },
        tiles.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value))),
      ),
      hint(
        "A flag that people keep is the model overturned. Nobody sees what it clears, so its misses are not counted. ",
        `A meme that nobody decides is erased after ${count(queue_days, "day")}.`,
      ),
      days.length > 0 &&
        table(
          ["Day (UTC)", "Memes", "Stopped", "When calibrated"],
          days.map(({ day, scored, stopped }) => [
            day,
            scored.toLocaleString(),
            percent(stopped / scored),
            target,
          ]),
        ),
    );
  }
}
