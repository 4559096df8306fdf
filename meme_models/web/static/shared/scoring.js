// The routes behind Score and Inspect. Every request carries its picture, because the server keeps none.

import { zeroGpuHeaders } from "./gradio.js";
import { contentOf, linesOf, request, ServerError, wellFormed } from "./http.js";
import { Pace } from "./pace.js";
import { server } from "./server.js";
import { signInHeader } from "./sign_in.js";

/** @typedef {{ text?: string | null, post?: string | null, model?: string, struck?: number[] }} Options */
/** @typedef {{ signal?: AbortSignal, onBusy?: () => void }} Waiting */

const TOO_FAST = 429;
const BUSY = [TOO_FAST, 503];
const MOST_TRIES = 200;
// A server that hangs, or a network that drops all, fails no request.
const SUSPICIOUSLY_LONG_MS = 10_000;
// For a proxy's "busy", which may name no time.
const USUAL_WAIT_SECONDS = 3;
// The server has one rate for scores, and one for the rest.
const [scoring, inspecting] = [new Pace(), new Pace()];

/**
 * Tries again for as long as the server is busy, and waits while it is down.
 * @param {string} route
 * @param {File} file
 * @param {Options} options
 * @param {Waiting} waiting
 */
async function post(route, file, options, { signal, onBusy }) {
  const body = new FormData();
  body.append("options", JSON.stringify(options, wellFormed));
  body.append("files", file);
  const pace = ["score", "opinion", "glance"].includes(route) ? scoring : inspecting;
  let sawItGoDown = false;
  for (let tries = 1; ; tries += 1) {
    await server.reachable();
    await pace.turn(signal);
    const checking = setInterval(() => server.check(), SUSPICIOUSLY_LONG_MS);
    try {
      const response = await request(`page/${route}`, {
        method: "POST",
        headers: { ...signInHeader(), ...(route === "explain" && (await zeroGpuHeaders())) },
        body,
        signal,
      });
      pace.taken();
      if (server.error) server.check();
      return response;
    } catch (error) {
      if (signal?.aborted || !(error instanceof ServerError) || tries === MOST_TRIES) throw error;
      if (!error.status || error.status >= 500) await server.check();
      if (server.down) {
        // The second time, this very request may be what stops the server.
        if (sawItGoDown) throw error;
        sawItGoDown = true;
      } else if (BUSY.includes(error.status)) {
        pace.refused(error.retryAfter || USUAL_WAIT_SECONDS, error.status === TOO_FAST);
        onBusy?.();
      } else throw error;
    } finally {
      clearInterval(checking);
    }
  }
}

/**
 * @param {File} file
 * @param {Options} [options]
 * @param {Waiting} [waiting]
 */
export async function score(file, options = {}, waiting = {}) {
  return contentOf(await post("score", file, options, waiting));
}

/**
 * @param {File} file
 * @param {Options} options
 * @param {Waiting} waiting
 */
export async function scoreWithOpinion(file, options, waiting) {
  return contentOf(await post("opinion", file, options, waiting));
}

/**
 * @param {File} file
 * @param {Options} options
 * @param {Waiting} waiting
 */
export async function glance(file, options, waiting) {
  return contentOf(await post("glance", file, options, waiting));
}

/**
 * The parts of a reply, each as soon as it is ready.
 * @param {"explain" | "engines"} route
 * @param {File} file
 * @param {Options} options
 * @param {Waiting} waiting
 */
export async function* stream(route, file, options, waiting) {
  yield* linesOf(await post(route, file, options, waiting));
}

/** Whether the request itself was at fault, so that sending it again would not help. @param {unknown} error */
export const isRefusal = (error) => error instanceof ServerError && [400, 413].includes(error.status);

/**
 * How long to wait before trying again. It doubles without end, in case the request is what harms the server.
 * @param {number} failures
 */
export const retryDelayMs = (failures) => 1000 * 2 ** failures;
