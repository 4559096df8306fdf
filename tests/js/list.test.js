import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settled } from "node:timers/promises";
import { addFiles } from "../../meme_models/web/static/score/arrivals.js";
import { csvOf } from "../../meme_models/web/static/score/csv.js";
import { decisionOf, isWaiting, MemeList, policy } from "../../meme_models/web/static/score/list.js";
import { Rulings } from "../../meme_models/web/static/score/rulings.js";
import { Runner } from "../../meme_models/web/static/score/runner.js";
import { ServerError } from "../../meme_models/web/static/shared/http.js";
import { Pace } from "../../meme_models/web/static/shared/pace.js";

policy.details = ["targets", "attacks"];

const LIMITS = { maxBytes: 2 ** 20, maxListed: 5 };

/** A list on a clock that leaves a second between any two things. `reload` replays what was kept. */
function desk() {
  const kept = [];
  let time = 0;
  const now = () => (time += 1000);
  const open = () => new MemeList((change) => kept.push(change), now);
  const reload = () => {
    const [disk, list] = [new MemeList(() => {}), open()];
    for (const change of kept) disk.apply(change);
    list.restore(disk.all);
    return list;
  };
  return { list: open(), reload };
}

const add = (list, name) => list.add({ name, size: 1, file: new Blob([name]) });

function reply(score) {
  const row = { score, verdict: score > 0.7 ? "hateful" : score > 0.2 ? "review" : "not hateful" };
  return { row, cells: row, read: "as read" };
}

const score = (list, id, value) => list.setResult(id, { ...reply(value), asked: list.get(id).words });

function scored(list, scores) {
  for (const [name, value] of Object.entries(scores)) score(list, add(list, name), value);
}

/** The requests that a runner has made, each to be answered by the test. */
function running(list) {
  const requests = [];
  const ask = (file, words, signal) =>
    new Promise((resolve, reject) => requests.push({ name: file.name, words, signal, resolve, reject }));
  return { requests, runner: new Runner(list, ask, () => {}) };
}

const drop = (list, files, signal = new AbortController().signal) =>
  addFiles(
    list,
    files.map(([name, content]) => ({ name, file: new Blob([content]) })),
    LIMITS,
    signal,
  );

test("whatever the order of scores, corrections, moves and reloads, the worst undecided meme is next", () => {
  for (let seed = 1; seed <= 60; seed += 1) {
    let state = seed;
    const random = () => {
      state = (state * 48271) % 2147483647;
      return state / 2147483647;
    };
    const site = desk();
    let list = site.list;
    for (let at = 0; at < 12; at += 1) add(list, `${at}`);
    const decided = new Map();
    while (list.count("undecided")) {
      const [roll, waiting, chosen] = [random(), list.all.find(isWaiting), list.chosen];
      if (roll < 0.35 && waiting) score(list, waiting.id, random());
      else if (roll < 0.45 && chosen) list.type(chosen.id, { text: `${roll}` });
      else if (roll < 0.5) list.move(roll < 0.475 ? 1 : -1);
      else if (roll < 0.55) list = site.reload();
      else if (chosen?.result) {
        list.decide(chosen.id, `${roll}`);
        decided.set(chosen.id, `${roll}`);
        const open = list.all.filter((meme) => meme.result && !decided.has(meme.id));
        assert.equal(
          list.chosen?.result.row.score ?? -Infinity,
          Math.max(...open.map((meme) => meme.result.row.score)),
        );
      }
    }
    assert.deepEqual(new Map(site.reload().all.map((meme) => [meme.id, decisionOf(meme)])), decided);
  }
});

test("a worse meme takes the place of the one on show only until the moderator starts", () => {
  const { list } = desk();
  scored(list, { mild: 0.1, bad: 0.8 });
  assert.equal(list.chosen.name, "bad");
  list.hold();
  scored(list, { worst: 0.9 });
  assert.equal(list.chosen.name, "bad");
});

test("undo goes back through decisions and changed ones, after a reload too", () => {
  const { list, reload } = desk();
  scored(list, { a: 0.9, b: 0.5 });
  list.decide(list.chosen.id, "remove");
  list.decide(list.chosen.id, "remove");
  list.move(1);
  list.decide(list.chosen.id, "keep");
  const later = reload();
  const steps = [1, 2, 3].map(() => {
    later.undo();
    return [later.chosen.name, decisionOf(later.chosen)];
  });
  assert.deepEqual(steps, [
    ["a", "remove"],
    ["b", null],
    ["a", null],
  ]);
});

test("a filter's end is not passed", () => {
  const { list } = desk();
  scored(list, { a: 0.9, b: 0.1 });
  list.showOnly("hateful");
  list.decide(list.chosen.id, "remove");
  assert.equal(list.chosen, undefined);
  list.showOnly("undecided");
  assert.deepEqual(list.shown, [list.chosen]);
});

test("what was typed and never sent is scored after a reload", () => {
  const { list, reload } = desk();
  scored(list, { a: 0.1, b: 0.1 });
  list.type(list.all[0].id, { text: " typed ", post: "the post" });
  list.type(list.all[1].id, { text: "as read", post: " " });
  assert.deepEqual(
    reload()
      .all.filter(isWaiting)
      .map((meme) => meme.words),
    [{ text: "typed", post: "the post" }],
  );
});

test("another tab's late change does not bring back a cleared meme", () => {
  const { list } = desk();
  const id = add(list, "a");
  list.clear();
  list.apply({ id, fields: { blurred: true } });
  assert.deepEqual(list.all, []);
});

test("the CSV lists waiting files, and keeps names usable and text inert", () => {
  const { list } = desk();
  scored(list, { '-a "b".png': 0.9 });
  add(list, "later.png");
  list.type(list.chosen.id, { text: "=1+1" });
  list.decide(list.chosen.id, "remove");
  assert.deepEqual(csvOf(list.all).split("\r\n").slice(1), [
    `"./-a ""b"".png","remove",0.9,"hateful",,,,,,,,"'=1+1",,"waiting",,`,
    `"later.png",,,,,,,,,,,,,"waiting",,`,
    "",
  ]);
});

test("a file is listed once, and a namesake apart, even that of a failed file", async () => {
  const { list } = desk();
  const { ids } = await drop(list, [
    ["image.png", "one"],
    ["image.png", "two"],
    ["cut.png", "x"],
  ]);
  list.update(ids[2], { failure: { message: "Cut short", refused: true } });
  const again = await drop(list, [
    ["image.png", "two"],
    ["cut.png", "whole"],
  ]);
  assert.deepEqual([again.ids[0], again.repeats], [ids[1], 1]);
  assert.equal(await list.get(again.ids[1]).file.text(), "whole");
  assert.deepEqual([list.count("waiting"), list.count("failed")], [3, 1]);
  await assert.rejects(
    drop(list, [
      ["a", ""],
      ["b", ""],
    ]),
    /room for 1 more/,
  );
  await drop(list, [["d", ""]], AbortSignal.abort());
  assert.equal(list.count("all"), 4);
});

test("four are scored at once, but not another tab's, and Clear stops them", async (context) => {
  context.mock.timers.enable({ apis: ["setTimeout"] });
  const { list } = desk();
  const { requests, runner } = running(list);
  const ids = [..."abcdef"].map((name) => add(list, name));
  runner.leave(ids[4]);
  requests[0].resolve(reply(0.1));
  await settled();
  assert.equal(requests.map(({ name }) => name).join(""), "abcdf");
  list.clear();
  assert.ok(requests.every(({ signal }) => signal.aborted));
  requests[1].resolve(reply(0.1));
  await settled();
  assert.deepEqual(list.all, []);
});

test("the answer about an older caption is dropped", async () => {
  const { list } = desk();
  scored(list, { a: 0.1 });
  const { requests } = running(list);
  for (const text of ["first", "second"]) {
    list.type(list.chosen.id, { text });
    list.submitDrafts();
  }
  requests[1].resolve(reply(0.9));
  requests[0].resolve(reply(0.3));
  await settled();
  assert.deepEqual([list.chosen.result.row.score, list.chosen.blurred, requests.length], [0.9, true, 2]);
});

test("what failed through no fault of the file is tried again, ever more slowly", async (context) => {
  context.mock.timers.enable({ apis: ["setTimeout"] });
  const { list } = desk();
  const { requests } = running(list);
  for (const name of ["junk", "cut off"]) add(list, name);
  requests[0].reject(new ServerError("Not a picture", 400));
  for (const delay of [2000, 4000, 8000]) {
    const made = requests.length;
    requests.at(-1).reject(new ServerError("Failed", 500));
    await settled();
    context.mock.timers.tick(delay - 1);
    assert.equal(requests.length, made);
    context.mock.timers.tick(1);
    assert.deepEqual([requests.length, requests.at(-1).name], [made + 1, "cut off"]);
  }
});

test("a reload tries again what failed through no fault of the file", async (context) => {
  context.mock.timers.enable({ apis: ["setTimeout"] });
  const { list, reload } = desk();
  const { requests } = running(list);
  for (const name of ["junk", "cut off"]) add(list, name);
  requests[0].reject(new ServerError("Not a picture", 400));
  requests[1].reject(new ServerError("Not reached"));
  await settled();
  assert.equal(list.count("failed"), 2);
  assert.deepEqual(
    reload()
      .all.filter(isWaiting)
      .map(({ name }) => name),
    ["cut off"],
  );
});

test("a ruling is sent until it is saved, and again if the server lost it", async () => {
  const { list } = desk();
  const id = add(list, "a");
  score(list, id, 0.5);
  list.update(id, { ruling: { label: "hateful", state: "unsent" } });
  const taken = { state: "pending", receipt: { meme: "m", at: 1 } };
  const replies = [
    new ServerError("Restarting", 503),
    taken,
    { states: ["lost"] },
    taken,
    { states: ["saved"] },
  ];
  const told = [];
  const rulings = new Rulings(
    list,
    async () => {
      if (replies[0] instanceof Error) throw replies.shift();
      return replies.shift();
    },
    (ruled) => told.push(ruled),
  );
  for (const state of ["unsent", "pending", "pending", "saved"]) {
    await rulings.send();
    assert.equal(list.get(id).ruling.state, state);
  }
  assert.deepEqual(replies, []);
  assert.deepEqual(told, Array(2).fill({ id: "m", caption: "as read" }));
});

test("a ruling waits for whoever made it, while the local user's goes with any owner", async () => {
  const { list } = desk();
  for (const by of [{ person: "ann", name: "Ann" }, undefined]) {
    const id = add(list, by ? "ann's" : "local");
    score(list, id, 0.5);
    list.update(id, { ruling: { label: by ? "hateful" : "not-hateful", state: "unsent", by } });
  }
  const sent = [];
  async function ask(person, _, form) {
    sent.push([person, JSON.parse(form.get("options")).label]);
    return { state: "saved", receipt: { meme: "m", at: 1 } };
  }
  const rulings = new Rulings(list, ask, () => {});
  for (const person of ["bob", "", "ann"]) await rulings.send(person);
  assert.deepEqual(sent, [
    ["bob", "not-hateful"],
    ["ann", "hateful"],
  ]);
});

test("a ruling has its likely copies scored again, with any on their way, and a reload does not forget", async () => {
  const { list, reload } = desk();
  const reads = { copy: "LOL buy cheap watchcs today", other: "the printer is on holiday again" };
  for (const [name, read] of Object.entries(reads))
    list.setResult(add(list, name), { ...reply(0.1), read, asked: { text: null, post: null } });
  const { requests, runner } = running(list);
  add(list, "late");
  runner.askAgain({ id: "m", caption: "BUY CHEAP WATCHES TODAY" });
  assert.deepEqual(
    requests.map(({ name, signal }) => [name, signal.aborted]),
    [
      ["late", true],
      ["copy", false],
      ["late", false],
    ],
  );
  assert.deepEqual(
    reload()
      .all.filter(isWaiting)
      .map(({ name }) => name),
    ["copy", "late"],
  );
  for (const request of requests) request.resolve(reply(0.9));
  await settled();
  assert.equal(list.all.filter(isWaiting).length, 0);
  runner.askAgain({ id: "wordless", caption: "" });
  assert.equal(list.all.filter(isWaiting).length, 3);
});

test("after a refusal none goes before its time, and then one at a time", async () => {
  const pace = new Pace();
  const began = performance.now();
  pace.refused(0.03, true);
  const times = await Promise.all([1, 2, 3].map(() => pace.turn().then(() => performance.now() - began)));
  for (const [at, time] of times.sort((a, b) => a - b).entries()) assert.ok(time >= 30 * (at + 1));
});
