// Guesses which memes of the list a ruling may reach, so that the server is asked again about those alone.

/** @typedef {{ id?: string, caption: string }} Ruled A meme of the pool, and the words on it. */

const FEWEST_TRIGRAMS = 8;
// It is low, since a wrong guess costs only one more score.
const SHARED_FROM = 0.4;

/** @param {string} caption */
function trigramsOf(caption) {
  const letters = caption.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  return new Set(Array.from({ length: letters.length - 2 }, (_, at) => letters.slice(at, at + 3)));
}

/**
 * Whether a scored meme may be a copy of the ruled one. Any may, if that has too few words to go by.
 * @param {import("./list.js").Meme} meme
 * @param {Ruled} ruled
 */
export function mayBeCopy({ result, ruling }, { id, caption }) {
  if (id && [result.row.known?.id, ruling?.receipt?.meme].includes(id)) return true;
  const [theirs, ours] = [[...trigramsOf(caption)], trigramsOf(result.read)];
  const shared = theirs.filter((trigram) => ours.has(trigram));
  return theirs.length < FEWEST_TRIGRAMS || shared.length >= SHARED_FROM * theirs.length;
}
