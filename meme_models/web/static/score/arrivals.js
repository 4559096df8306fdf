// Puts files in the list, each only once. It touches no DOM.

/** @typedef {import("./list.js").MemeList} MemeList */
/** @typedef {import("./list.js").Meme} Meme */
/** @typedef {{ name: string, file: Blob, example?: boolean }} Arrival `name` holds any folders that it came in. */
/** @typedef {{ maxBytes: number, maxClipBytes: number, maxListed: number }} Limits */

const MAY_BE_CLIP = /^[^.]*$|\.(mp4|m4v|mov|qt|webm|mkv|3gp|3g2|gifv?)$/i;
const UNREADABLE = "The file could not be opened. It may have been moved or deleted.";

/**
 * Adds all of the files or, if they do not fit, throws and adds none.
 * @param {MemeList} list
 * @param {Arrival[]} arrivals
 * @param {Limits} limits
 * @param {AbortSignal} signal
 * @returns {Promise<{ ids: string[], repeats: number }>}
 */
export async function addFiles(list, arrivals, { maxBytes, maxClipBytes, maxListed }, signal) {
  const listed = new Set(list.all.map(({ name, size }) => `${size} ${name}`));
  const room = Math.max(0, maxListed - list.count("all"));
  if (arrivals.filter(({ name, file }) => !listed.has(`${file.size} ${name}`)).length > room) {
    const advice = `There is room for ${room} more: choose fewer, or download the CSV and clear the list.`;
    throw new Error(`The list holds ${maxListed} memes. ${advice}`);
  }
  const ids = [];
  let repeats = 0;
  for (const { name, file, example } of arrivals) {
    // The server checks the content. A clip is often saved as a GIF.
    const limit = MAY_BE_CLIP.test(name) ? maxClipBytes : maxBytes;
    // A copy, because a moderator may well delete the file itself.
    const bytes = file.size > limit ? null : await file.arrayBuffer().catch(() => null);
    const namesakes = list.all.filter((meme) => meme.name === name);
    const earlier = await findCopy(namesakes, file.size, bytes);
    if (signal.aborted) break;
    const message = file.size > limit ? `The file is over the limit of ${limit / 2 ** 20} MB.` : UNREADABLE;
    const fields = {
      size: file.size,
      file: bytes && new Blob([bytes]),
      failure: bytes ? null : { message, refused: true },
    };
    if (earlier && bytes && (earlier.failure || !earlier.file)) list.update(earlier.id, fields);
    else if (earlier) repeats += 1;
    ids.push(earlier?.id ?? list.add({ name, ...fields, ...(example && { example }) }));
  }
  return { ids, repeats };
}

/**
 * Where either file is not at hand, the size has to do.
 * @param {Meme[]} memes
 * @param {number} size
 * @param {ArrayBuffer | null} bytes
 */
async function findCopy(memes, size, bytes) {
  for (const meme of memes.filter((meme) => meme.size === size)) {
    const listed = await meme.file?.arrayBuffer().catch(() => null);
    if (!listed || !bytes) return meme;
    const other = new Uint8Array(listed);
    if (new Uint8Array(bytes).every((byte, at) => byte === other[at])) return meme;
  }
}
