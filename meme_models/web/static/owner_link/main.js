// The page behind the owner's sign-in link. It exchanges the link's secret for a session, and opens the app.

import { contentOf, request } from "../shared/http.js";
import { signInHeader, TOKEN } from "../shared/sign_in.js";
import { storage } from "../shared/storage.js";

const NO_STORAGE = "This browser does not let the site store data, so it cannot stay signed in.";

async function signIn() {
  const secret = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  const reply = await request("sign-in", { method: "POST", headers: signInHeader(), body: secret });
  const { token } = await contentOf(reply);
  if (token) storage.set(TOKEN, token);
  if (!storage.lasts) throw new Error(NO_STORAGE);
  location.replace(".");
}

/** @param {Error} error */
const report = (error) => document.querySelector("[role=status]")?.replaceChildren(error.message);

// Pasting a newer link over this page changes only the fragment, which does not load it again.
addEventListener("hashchange", () => signIn().catch(report));
signIn().catch(report);
