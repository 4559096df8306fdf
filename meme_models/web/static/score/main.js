// The Score tab.

import { inspectFrom } from "../inspect/main.js";
import { askFor } from "../labelling/session.js";
import { download, partsOf } from "../shared/dom.js";
import { score, scoreWithOpinion } from "../shared/scoring.js";
import { DOWN, LOADING, server } from "../shared/server.js";
import { Status } from "../shared/status.js";
import { isFramed, storage, thisTab } from "../shared/storage.js";
import { addFiles } from "./arrivals.js";
import { wireCard } from "./card.js";
import { csvOf } from "./csv.js";
import { wireDecisions } from "./decisions.js";
import { wireDemo } from "./demo.js";
import { wireIntake } from "./intake.js";
import { awaitsOpinion, decisionOf, isWaiting, lacksOpinion, MemeList, policy } from "./list.js";
import { OpinionRunner } from "./opinions.js";
import { wirePool } from "./pool.js";
import { isUnsaved } from "./rulings.js";
import { Runner } from "./runner.js";
import { SharedQueue } from "./shared_queue.js";
import { wireSharedQueue } from "./shared_queue_bar.js";
import { Shelf } from "./shelf.js";
import { wireTiles } from "./tiles.js";

const ON_SHOW = "meme-models:on-show";
const KEPT = "The list is kept in this browser until you press Clear.";
const NOT_KEPT =
  "This browser is not keeping the whole list: its storage is full or turned off. Download the CSV before you leave.";
const NOT_DELETED =
  "This browser would not delete its copy of the list. Clear this site's data in its settings.";

export async function start(element) {
  const root = element.querySelector("#score-tab");
  const parts = partsOf(root);
  const { positive, negative, details } = root.dataset;
  Object.assign(policy, { positive, negative, details: details.split(" ").filter(Boolean) });
  const [maxBytes, maxClipBytes, maxListed] = ["maxBytes", "maxClipBytes", "maxListed"].map((name) =>
    Number(root.dataset[name]),
  );
  const limits = { maxBytes, maxClipBytes, maxListed };
  const [status, notice, warning] = [parts.status, parts.notice, parts.warning].map(
    (line) => new Status(line),
  );
  const shelf = new Shelf();
  const list = new MemeList((change) => shelf.keep(change));
  const queue = new SharedQueue(list, askFor, storage);
  let busyAt = 0;
  let taking = { stop: new AbortController(), turn: Promise.resolve(), batches: 0 };
  let downloaded;

  function showProgress() {
    const memes = list.all;
    const [all, waiting] = [memes.length, memes.filter(isWaiting).length];
    const awaited = list.isList && memes.filter(awaitsOpinion).length;
    const lacking = list.isList && memes.filter(lacksOpinion).length;
    const paced = Date.now() - busyAt < 30_000 ? ", as fast as the server allows" : "";
    // With a list, the warning tells of it: on a phone, this line is off screen by then.
    if (server.down) status.fail(all ? "" : DOWN);
    else if (server.error && (waiting || !list.all.some((meme) => meme.result))) status.fail(server.error);
    else if (server.loading) status.working(LOADING);
    else if (waiting) status.working(`Scoring: ${waiting} to go${paced}…`);
    else if (awaited) status.working(`Second opinions: ${awaited} to go…`);
    else if (lacking) status.fail(`No second opinion came for ${lacking} of these, so our verdicts stand.`);
    else
      status.say(
        !list.isList || memes.every(({ shared }) => shared)
          ? ""
          : shelf.lasts && !isFramed
            ? KEPT
            : "All scored.",
      );
    warning.fail([server.down && DOWN, !shelf.lasts && NOT_KEPT].filter(Boolean).join(" "));
    if (shelf.lingers) notice.fail(NOT_DELETED);
  }

  function onBusy() {
    busyAt = Date.now();
    showProgress();
  }

  /** @param {Promise<import("./arrivals.js").Arrival[]> | import("./arrivals.js").Arrival[]} coming */
  function take(coming) {
    const batch = taking;
    const { signal } = batch.stop;
    const add = async () => {
      const arrivals = await coming;
      if (!arrivals.length) throw new Error("There is no file in that folder.");
      notice.say();
      list.dropLoneExample();
      if (arrivals.length > 1) list.follow();
      else list.showOnly("all");
      const { ids, repeats } = await addFiles(list, arrivals, limits, signal);
      if (repeats && arrivals.length > 1) notice.say(`${repeats} of these were in the list already.`);
      if (arrivals.length === 1 && ids.length) list.choose(ids[0]);
      if (parts.notice.textContent) return;
      requestAnimationFrame(() => {
        bringIntoView();
        revealVerdict();
      });
    };
    batch.batches += 1;
    batch.turn = batch.turn.then(async () => {
      await add().catch((error) => notice.fail(error));
      batch.batches -= 1;
    });
  }

  function downloadCsv() {
    list.submitDrafts();
    downloaded = csvOf(list.all);
    download("memes.csv", "text/csv", downloaded);
  }

  function clear() {
    const own = list.all.filter(({ shared }) => !shared);
    const worked = own.some((meme) => decisionOf(meme) || meme.words.text || meme.words.post);
    const losses = [
      worked &&
        csvOf(list.all) !== downloaded &&
        "Your latest decisions and corrections may not be downloaded.",
      list.all.some(isUnsaved) && "Some rulings are not saved in the pool yet.",
    ].filter(Boolean);
    if (losses.length && !confirm(`${losses.join(" ")} Clear the list anyway?`)) return;
    taking.stop.abort();
    taking = { stop: new AbortController(), turn: Promise.resolve(), batches: 0 };
    notice.say();
    list.clear();
  }

  const runner = new Runner(
    list,
    (file, words, signal) => score(file, words, { signal, onBusy }),
    (id) => shelf.claim(id),
  );
  new OpinionRunner(list, (file, words, signal) => scoreWithOpinion(file, words, { signal }));
  // These come first: they move what is below them, which the card then scrolls to.
  list.addEventListener("change", () => root.classList.toggle("mm-listing", list.isList));
  for (const source of [list, shelf, server]) source.addEventListener("change", showProgress);
  const { bringIntoView } = wireDecisions(root, parts, list, queue);
  const { revealVerdict } = wireCard(parts, list);
  wireTiles(parts, list);
  wirePool(parts, list, runner);
  wireSharedQueue(root, parts, list, queue, (message) => notice.fail(message));
  parts.download.addEventListener("click", downloadCsv);
  for (const button of [parts.clear, parts.clearLone]) button.addEventListener("click", clear);
  addEventListener("beforeunload", (event) => (shelf.atRisk || taking.batches) && event.preventDefault());
  addEventListener("pagehide", () => thisTab.set(ON_SHOW, list.chosen?.id ?? ""));
  const retry = () => list.retry((meme) => !meme.failure?.refused);
  for (const type of ["online", "pageshow"]) addEventListener(type, retry);
  parts.kept.hidden = isFramed;
  server.check();

  taking.turn = shelf.open(
    (memes) => list.restore(memes, thisTab.get(ON_SHOW)),
    ({ change, claim }) => (change ? list.apply(change) : runner.leave(claim ?? "")),
  );
  wireIntake(root, parts.files, take, (message) => notice.fail(message));
  await taking.turn;
  inspectFrom(list);
  if (parts.demo) wireDemo(parts.demo);
  if (list.chosen) bringIntoView();
  root.dataset.started = true;
}
