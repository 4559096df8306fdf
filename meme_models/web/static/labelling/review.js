// The owner's lists of memes: disputes to rule on, reports, gold, and a search of the whole pool.

import { el, fill } from "../shared/dom.js";
import { ask, session } from "./session.js";
import { button, count, field, hint, panel, row } from "./widgets.js";

const VIEWS = {
  disputes: ["Disputes", "No open disputes."],
  reported: ["Reported", "Nothing is waiting for review."],
  gold: [
    "Gold",
    "No gold memes yet. Give a few clear memes a known answer, and each annotator will meet them unmarked.",
  ],
  all: ["All memes", "No memes found."],
};

export class Review {
  #query = { view: "disputes", search: "", page: 0 };
  #views = row();
  #list = el("div", { class: "stack" });
  #counts = {};
  #shown;

  constructor(tab) {
    this.tab = tab;
    const search = el("input", { type: "search", maxlength: 200 });
    this.search = el(
      "form",
      { class: "row", hidden: true, onsubmit: tab.status.trying(() => this.#go({ search: search.value })) },
      field("Words, pin address or id", search),
      el("button", {}, "Search"),
    );
    this.root = panel("Review memes", this.#views, this.search, this.#list);
  }

  async load(counts = this.#counts) {
    this.#counts = counts;
    const query = this.#query;
    const { memes, total, page, pages } = await ask("owner/memes", query);
    // Drawing the same list again would close its pictures, and take the focus from under a key.
    const listing = JSON.stringify([query, Object.keys(VIEWS).map((name) => counts[name]), memes, pages]);
    if (query !== this.#query || listing === this.#shown) return;
    this.#shown = listing;
    const { view } = query;
    const hadFocus = this.root.matches(":focus-within") && !this.search.matches(":focus-within");
    const go = (change) => this.tab.status.trying(() => this.#go(change));
    fill(
      this.#views,
      Object.entries(VIEWS).map(([name, [words]]) =>
        button(`${words} (${counts[name].toLocaleString()})`, go({ view: name, search: "" }), {
          "aria-pressed": String(name === view),
        }),
      ),
    );
    this.search.hidden = view !== "all";
    if (!query.search) this.search.reset();
    fill(
      this.#list,
      total
        ? el(
            "div",
            { class: "cards" },
            memes.map((meme) => this.#card(meme)),
          )
        : hint(VIEWS[view][1]),
      pages > 1 &&
        row(
          button("Previous", go({ page: page - 1 }), { disabled: page === 0 }),
          el("span", {}, `Page ${page + 1} of ${pages}`),
          button("Next", go({ page: page + 1 }), { disabled: page + 1 === pages }),
        ),
    );
    if (hadFocus) this.tab.focusOn(this.#views.querySelector("[aria-pressed=true]"));
  }

  #go(change) {
    this.#query = { ...this.#query, page: 0, ...change };
    return this.load();
  }

  #card({ meme, state, stuck, caption, as_read, addresses, keywords, ruling, gold, votes, reports }) {
    const { labels, targets, attacks, report_reasons } = session.words;
    const announce = () =>
      session.dispatchEvent(new CustomEvent("ruled", { detail: { id: meme, caption: as_read } }));
    const act = (endpoint, body, done) =>
      this.tab.acting(`owner/${endpoint}`, { meme, ...body }, done, announce);
    const decide = (endpoint, title, current) =>
      row(
        el("span", { class: "lead" }, title),
        ["hateful", "not-hateful"].map((label) => {
          const on = label === current;
          const done = on ? `${title} removed.` : `${title}: ${labels[label].toLowerCase()}.`;
          return button(labels[label], act(endpoint, { label: on ? null : label }, done), {
            "aria-pressed": String(on),
            "aria-label": `${title}: ${labels[label]}`,
          });
        }),
      );
    const takeDown = async () => {
      const text =
        "The meme and its votes will be erased, from the dataset's history too, and it cannot be imported again.";
      if (await this.tab.confirm("Take this meme down?", text, "Erase the meme"))
        act("take-down", {}, "The meme is taken down.")();
    };
    const voted = (vote) => {
      const why = [
        ...(vote.targets ?? []).map((name) => targets[name]),
        ...(vote.attacks ?? []).map((name) => attacks[name]),
      ];
      return el(
        "li",
        {},
        el("bdi", {}, vote.name ?? "Someone"),
        ": ",
        el("strong", {}, labels[vote.label]),
        why.length > 0 && ` (${why.join(", ")})`,
        vote.caption != null &&
          el("p", { class: "hint" }, "Corrected the words to: ", el("bdi", {}, vote.caption)),
        vote.note && el("q", {}, vote.note),
      );
    };
    return el(
      "article",
      { class: "card stack", "data-meme": meme },
      this.#picture(meme, caption),
      caption !== as_read && hint("Several people corrected these words. As read: ", el("bdi", {}, as_read)),
      stuck && el("p", {}, el("strong", {}, "The votes gave it no label. It needs your ruling.")),
      state === "reported" &&
        reports.map(({ name, reason }) =>
          el(
            "p",
            {},
            el("strong", {}, "Reported by ", el("bdi", {}, name ?? "someone"), ": "),
            report_reasons[reason],
          ),
        ),
      votes.length
        ? el(
            "details",
            { open: votes.length < 6 },
            el("summary", {}, count(votes.length, "answer")),
            el("ul", {}, votes.map(voted)),
          )
        : hint("No answers yet."),
      gold ? hint("Its gold answer is its label, so it takes no ruling.") : decide("rule", "Ruling", ruling),
      decide("gold", "Gold", gold),
      row(
        state === "reported" &&
          button("Put back in the queue", act("dismiss", {}, "The meme is back in the queue.")),
        button("Take down", takeDown, { class: "danger" }),
      ),
      hint([...keywords, ...addresses.slice(0, 3), meme].join(" · ")),
    );
  }

  // Nothing is fetched until the owner asks: a reported picture may be illegal.
  #picture(meme, caption) {
    const frame = el("div", { class: "frame" });
    const show = this.tab.status.trying(async () => {
      const image = el("img", {
        src: URL.createObjectURL(await ask("owner/picture", { meme })),
        alt: "The meme",
        tabindex: -1,
      });
      await image.decode().finally(() => URL.revokeObjectURL(image.src));
      const hadFocus = frame.matches(":focus-within");
      fill(frame, image);
      if (hadFocus) this.tab.focusOn(image);
    });
    return [fill(frame, button("Show the picture", show)), el("p", { class: "written caption" }, caption)];
  }
}
