// Plays a clip, without sound until someone asks for it.

import { el } from "./dom.js";

/** A file's address lasts as long as its player does. */
const addresses = new FinalizationRegistry((/** @type {string} */ address) => URL.revokeObjectURL(address));

/**
 * @param {Blob} file
 * @param {Record<string, unknown>} properties
 * @param {number} [seconds] Where it starts.
 */
export function playerOf(file, properties, seconds = 0) {
  const address = URL.createObjectURL(file);
  const player = el("video", {
    src: `${address}#t=${seconds}`,
    controls: true,
    playsinline: true,
    ...properties,
  });
  player.muted = true;
  addresses.register(player, address);
  return player;
}

/**
 * A blurred clip is silent too, and has no controls, which would be blurred with it.
 * @param {HTMLVideoElement | null} player
 * @param {boolean} [blurred]
 */
export function veilPlayer(player, blurred) {
  if (!player) return;
  player.controls = !blurred;
  player.muted ||= Boolean(blurred);
}
