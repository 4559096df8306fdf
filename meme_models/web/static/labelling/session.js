// Requests to the labelling routes, who is signed in, and their outbox.
//
// All of a browser's tabs share one sign-in, which any of them may change. So each request names the person whom it
// is for, by their pseudonym, and the server refuses it if someone else is signed in.

import { zeroGpuHeaders } from "../shared/gradio.js";
import { contentOf, request, ServerError, wellFormed } from "../shared/http.js";
import { signInHeader, TOKEN } from "../shared/sign_in.js";
import { storage } from "../shared/storage.js";
import { Outbox } from "./outbox.js";
import { SignOuts } from "./sign_outs.js";

const RETRY_MS = 5000;

const PATIENCE_MS = 120_000;
const [SIGNED_OUT, SOMEONE_ELSE] = [401, 409];
const NOT_DONE = "Nothing was done, because the account in this browser has changed.";

/**
 * For work that may outlast a change of account, and that files the reply under `person`.
 * @param {string} person
 * @param {string} name An endpoint in the table of web/routes/labelling.py.
 * @param {object} [body] Its form, or a file.
 */
export async function askFor(person, name, body = {}) {
  if (person !== session.person) throw new ServerError(NOT_DONE, SOMEONE_ELSE);
  const hasFile = body instanceof Blob || body instanceof FormData;
  const response = await request(`labelling/api/${name}`, {
    method: "POST",
    headers: {
      ...signInHeader(),
      "X-Meme-Models-For": person,
      ...(name.startsWith("owner/upload") && (await zeroGpuHeaders())),
    },
    body: hasFile ? body : JSON.stringify(body, wellFormed),
    signal: hasFile ? null : AbortSignal.timeout(PATIENCE_MS),
  }).catch((error) => {
    if ([SIGNED_OUT, SOMEONE_ELSE].includes(error.status)) session.refresh();
    throw error.status === SOMEONE_ELSE ? new ServerError(NOT_DONE, SOMEONE_ELSE) : error;
  });
  return contentOf(response);
}

/**
 * Asks for whoever the page shows. If that changes before the reply, it fails, so no next step is taken as another.
 * @param {string} name
 * @param {object} [body]
 */
export async function ask(name, body) {
  const { person } = session;
  const reply = await askFor(person, name, body);
  session.expect(person);
  return reply;
}

/**
 * Makes one of an owner's decisions, and keeps it in the outbox until it is saved.
 * @param {string} name
 * @param {object} body
 */
export async function decide(name, body) {
  const { person } = session;
  const decision = await askFor(person, name, body);
  if (decision.token) outbox.add(null, decision, person);
  session.expect(person);
}

/** @typedef {{ name: string, annotator: string, ending: string }} SignedIn The owner's link gives no name at first. */

/** Fires "change", and "ruled" when an owner decides on a meme on the Manage tab. */
class Session extends EventTarget {
  /** @type {any} The reply of the `state` endpoint, or null before the first. */
  state = null;
  /** @type {SignedIn | null} It is known even while labelling is closed. */
  signedIn = null;
  /** @type {SignedIn | null} Whom the page was for, if that was changed from outside it. */
  replaced = null;
  /** The stored token that `signedIn` came from. */
  #token;
  #asked = 0;
  #heard = 0;

  get person() {
    return this.signedIn?.annotator ?? "";
  }

  get me() {
    return this.state?.me;
  }

  get words() {
    return this.state.words;
  }

  /** The stored names of the pool's two answers, the positive one first. @returns {string[]} */
  get classes() {
    return this.words.classes;
  }

  /** A label as it reads within a sentence. @param {string} label */
  inWords(label) {
    return this.state?.words?.in_words[label] ?? label.replaceAll("-", " ");
  }

  /** Whether the page has become someone else's, and waits for them to say that they know. */
  get isHandedOver() {
    return Boolean(this.replaced && this.person);
  }

  carryOn() {
    this.replaced = null;
    this.#show(this.state);
  }

  /** @param {string} person */
  expect(person) {
    if (person !== this.person) throw new Error("The account in this browser has changed.");
  }

  /** @param {{ ifChanged?: boolean }} [options] `ifChanged` leaves the page alone unless the sign-in has changed. */
  async refresh({ ifChanged = false } = {}) {
    const [turn, token] = [++this.#asked, storage.get(TOKEN)];
    // Sign-outs go first, or a cookie that the server never got to clear would sign the next person in.
    const state = await signOuts
      .resend()
      .then(() => askFor(this.person, "state"))
      .catch((error) => ({ closed: error.message }));
    const wasAnswered = "signed_in" in state;
    const isSame = !wasAnswered || JSON.stringify(state.signed_in) === JSON.stringify(this.signedIn);
    if (turn < this.#heard || (ifChanged && isSame)) return;
    this.#heard = turn;
    if (wasAnswered) this.#become(state.signed_in, token);
    for (const answer of state.me?.unsaved.splice(0) ?? []) outbox.keep(answer);
    clearTimeout(this.timer);
    if (state.closed || ["waiting", "blocked"].includes(state.me?.stage))
      this.timer = setTimeout(() => this.refresh(), RETRY_MS);
    if (JSON.stringify(state) !== JSON.stringify(this.state)) this.#show(state);
  }

  async signIn(name, password) {
    storage.set(TOKEN, (await askFor(this.person, "sign-in", { name, password })).token);
    this.replaced = null;
    await this.refresh();
  }

  /** The browser's part comes first, so that it holds even if the server is away or the page is closed at once. */
  async signOut() {
    const leaving = this.signedIn;
    if (!leaving) return;
    const told = askFor(this.person, "sign-out").catch(() => ({}));
    signOuts.add(leaving.ending);
    if (storage.get(TOKEN) === this.#token) storage.remove(TOKEN);
    [this.signedIn, this.replaced, this.#heard] = [null, null, ++this.#asked];
    this.#show(null);
    const { ending } = await told;
    if (ending) signOuts.add(ending);
    await this.refresh();
    if (!this.person || !leaving.name) return;
    // Someone else had signed in from another tab, and they stay signed in.
    this.replaced = leaving;
    this.#show(this.state);
  }

  async prefer(changes) {
    await ask("preferences", { ...this.me.preferences, ...changes });
    await this.refresh();
  }

  /** @param {SignedIn | null} signedIn */
  #become(signedIn, token) {
    if (this.person && signedIn?.annotator !== this.person) this.replaced = this.signedIn;
    [this.signedIn, this.#token] = [signedIn, token];
    if (this.replaced?.annotator === this.person) this.replaced = null;
    if (signedIn) signOuts.forgetFinished();
  }

  #show(state) {
    this.state = state;
    this.dispatchEvent(new Event("change"));
  }
}

/** No meme comes on a topic that the page shows ticked, and the page follows what was restored or chosen elsewhere. */
async function sendOutbox(person, name, body) {
  const avoid = name === "next" ? session.me?.preferences.avoid : undefined;
  const reply = await askFor(person, name, { ...body, avoid });
  const { stage, preferences } = session.me ?? {};
  if (JSON.stringify(reply.choices) !== JSON.stringify({ stage, preferences })) session.refresh();
  return reply;
}

export const session = new Session();
export const outbox = new Outbox(storage, sendOutbox, () => session.person);
export const signOuts = new SignOuts(storage, (tokens) => askFor(session.person, "signed-out", { tokens }));
