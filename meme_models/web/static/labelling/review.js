// The owner's lists of memes: disputes to rule on, reports, gold, and a search of the whole pool.

import { arrange, el, fill } from "../shared/dom.js";
import { downloadHistory, historyFold } from "./history.js";
import { ask, session } from "./session.js";
import { chosenIn, suggestionNote } from "./suggestion.js";
import { button, count, field, hint, imageOf, panel, row } from "./widgets.js";

const VIEWS = {
  disputes: ["Disputes", "No open disputes."],
  reported: ["Reported", "Nothing is waiting for review."],
  gold: [
    "Gold",
    "No gold memes yet. Give a few clear memes a known answer, and each annotator will meet them unmarked.",
  ],
  private: ["Private", "No meme is in the shared queue alone."],
  suggested: ["Suggestions", "No meme has a suggestion."],
  all: ["All memes", "No memes found."],
};

// These are offered only once they have a meme.
const OPTIONAL = ["private", "suggested"];

export class Review {
  #query = { view: "disputes", search: "", page: 0 };
  #views = Object.fromEntries(
    Object.keys(VIEWS).map((view) => [view, button(VIEWS[view][0], this.#going({ view, search: "" }))]),
  );
  cards = el("div", { class: "cards" });
  #below = el("div");
  /** What is on the page, by meme, so that a change to one leaves the pictures and the focus of the rest. */
  #drawn = new Map();
  #loads = 0;
  #shown = "";

  constructor(tab) {
    this.tab = tab;
    for (const view of OPTIONAL) this.#views[view].hidden = true;
    const search = el("input", { type: "search", maxlength: 200 });
    this.search = el(
      "form",
      { class: "row", hidden: true, onsubmit: tab.status.trying(() => this.#go({ search: search.value })) },
      field("Words, pin address or id", search),
      el("button", {}, "Search"),
    );
    this.root = panel("Review memes", row(Object.values(this.#views)), this.search, this.cards, this.#below);
  }

  /** The open view's own reply says how long its list is, so that the two agree. */
  countDisputes(size) {
    if (this.#query.view !== "disputes") this.#showSizes({ disputes: size });
  }

  async load() {
    const [query, load] = [this.#query, ++this.#loads];
    const { memes, total, page, pages, sizes } = await ask("owner/memes", query);
    if (load !== this.#loads) return;
    this.#showSizes(sizes);
    for (const view of OPTIONAL) this.#views[view].hidden = !sizes[view] && query.view !== view;
    const listing = JSON.stringify([query, memes, pages]);
    if (listing === this.#shown) return;
    this.#shown = listing;
    for (const [view, control] of Object.entries(this.#views))
      control.ariaPressed = String(view === query.view);
    this.search.hidden = query.view !== "all";
    const focused = this.tab.shadow.activeElement;
    const hadFocus = this.root.contains(focused);
    this.#showCards(memes);
    fill(
      this.#below,
      !total && hint(VIEWS[query.view][1]),
      pages > 1 &&
        row(
          button("Previous", this.#going({ page: page - 1 }), { disabled: page === 0 }),
          el("span", {}, `Page ${page + 1} of ${pages}`),
          button("Next", this.#going({ page: page + 1 }), { disabled: page + 1 === pages }),
        ),
    );
    if (hadFocus && !this.root.matches(":focus-within")) this.tab.focusOn(this.#views[query.view]);
    this.tab.listsMoved();
  }

  #showSizes(sizes) {
    for (const [view, size] of Object.entries(sizes))
      fill(this.#views[view], `${VIEWS[view][0]} (${size.toLocaleString()})`);
  }

  #showCards(memes) {
    const draw = (meme) => {
      const [before, content] = [this.#drawn.get(meme.meme), JSON.stringify(meme)];
      if (before?.content === content) return before;
      // A picture that is open stays open, unless it has just been reported.
      const frame = before && meme.state !== "reported" ? before.frame : this.#frame(meme.meme);
      return { content, frame, card: this.#card(meme, frame) };
    };
    this.#drawn = new Map(memes.map((meme) => [meme.meme, draw(meme)]));
    arrange(
      this.cards,
      [...this.#drawn.values()].map(({ card }) => card),
    );
  }

  #going(change) {
    return () => this.tab.status.trying(() => this.#go(change))();
  }

  #go(change) {
    this.#query = { ...this.#query, page: 0, ...change };
    if (!this.#query.search) this.search.reset();
    return this.load();
  }

  #card(listed, frame) {
    const {
      meme,
      state,
      stuck,
      no_voters,
      caption,
      as_read,
      addresses,
      keywords,
      ruling,
      gold,
      votes,
      reports,
      suggestion,
      history,
    } = listed;
    const { labels, details, report_reasons } = session.words;
    const announce = () =>
      session.dispatchEvent(new CustomEvent("ruled", { detail: { id: meme, caption: as_read } }));
    const act = (endpoint, body, done) =>
      this.tab.acting(`owner/${endpoint}`, { meme, ...body }, done, announce);
    const decide = (endpoint, title, current) =>
      row(
        el("span", { class: "lead" }, title),
        row(
          session.classes.map((label) => {
            const on = label === current;
            const done = on ? `${title} removed.` : `${title}: ${session.inWords(label)}.`;
            return button(labels[label], act(endpoint, { label: on ? null : label }, done), {
              "aria-pressed": String(on),
              "aria-label": `${title}: ${labels[label]}`,
            });
          }),
        ),
      );
    const takeDown = async () => {
      const text =
        "The meme and its votes will be erased, from the dataset's history too, and it cannot be imported again.";
      const done = session.state.on_hub
        ? "The meme is out of the pool. Its erasure is final once this tab says that everything is saved."
        : "The meme is taken down.";
      if (await this.tab.confirm("Take this meme down?", text, "Erase the meme"))
        act("take-down", {}, done)();
    };
    const voted = (vote) => {
      const why = chosenIn(vote);
      const written = details.filter(({ id, kind }) => kind === "text" && vote[id]);
      return el(
        "li",
        {},
        el("bdi", {}, vote.name ?? "Someone"),
        ": ",
        el("strong", {}, labels[vote.label]),
        why.length > 0 && ` (${why.join(", ")})`,
        vote.saw_suggestion && ", having seen the suggestion",
        written.map(({ id, ask }) => el("p", { class: "hint" }, `${ask} `, el("bdi", {}, vote[id]))),
        vote.caption != null &&
          el("p", { class: "hint" }, "Corrected the words to: ", el("bdi", {}, vote.caption)),
        vote.note && el("q", {}, vote.note),
      );
    };
    return el(
      "article",
      { class: "card stack", "data-meme": meme },
      frame,
      el("p", { class: "written caption" }, caption),
      caption !== as_read && hint("Several people corrected these words. As read: ", el("bdi", {}, as_read)),
      stuck && el("p", {}, el("strong", {}, "The votes gave it no label. It needs your ruling.")),
      no_voters &&
        el(
          "p",
          {},
          el("strong", {}, "Nobody is left to vote on it."),
          " Rule on it, or bring in more people.",
        ),
      state === "reported" &&
        reports.map(({ name, reason }) =>
          el(
            "p",
            {},
            el("strong", {}, "Reported by ", el("bdi", {}, name ?? "someone"), ": "),
            report_reasons[reason],
          ),
        ),
      suggestion && suggestionNote(suggestion),
      votes.length
        ? el(
            "details",
            { open: votes.length < 6 },
            el("summary", {}, count(votes.length, "answer")),
            el("ul", {}, votes.map(voted)),
          )
        : hint(
            state === "private"
              ? "It came through the shared queue, so no volunteer or release has it."
              : "No answers yet.",
          ),
      historyFold(
        history,
        this.tab.status.trying(() => downloadHistory(meme)),
      ),
      gold ? hint("Its gold answer is its label, so it takes no ruling.") : decide("rule", "Ruling", ruling),
      decide("gold", "Gold", gold),
      row(
        state === "reported" &&
          button("Put back in the queue", act("dismiss", {}, "The meme is back in the queue.")),
        state === "private" &&
          button(
            "Share with volunteers and releases",
            act("share", {}, "The meme is shared. Its posts are not."),
          ),
        button("Take down", takeDown, { class: "danger" }),
      ),
      hint([...keywords, ...addresses.slice(0, 3), meme].join(" · ")),
    );
  }

  // Nothing is fetched until the owner asks: a reported picture may be illegal.
  #frame(meme) {
    const frame = el("div", { class: "frame" });
    const show = this.tab.status.trying(async () => {
      const image = await imageOf(await ask("owner/picture", { meme }), { alt: "The meme", tabindex: -1 });
      const hadFocus = frame.matches(":focus-within");
      fill(frame, image);
      if (hadFocus) this.tab.focusOn(image);
      this.tab.listsMoved();
    });
    return fill(frame, button("Show the picture", show));
  }
}
