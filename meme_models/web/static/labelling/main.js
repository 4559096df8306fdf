// The entry of the Label and Manage tabs. It loads with the page, so votes are resent whichever tab is open.

import { TOKEN } from "../shared/sign_in.js";
import { storage } from "../shared/storage.js";
import { AccountBar } from "./account.js";
import { LabelTab } from "./label.js";
import { ManageTab } from "./manage.js";
import { outbox, session, signOuts } from "./session.js";

const RESEND_MS = 10_000;
const RESEND_SIGN_OUT_MS = 3000;
// The keys of anyone's answers, and of sign-outs.
const UNSAVED = /^meme-models:(outbox|session):/;

customElements.define("meme-account", AccountBar);
customElements.define("meme-label", LabelTab);
customElements.define("meme-manage", ManageTab);

session.addEventListener("change", () => outbox.resend());
setInterval(() => outbox.resend(), RESEND_MS);
setInterval(() => signOuts.resend().catch(() => {}), RESEND_SIGN_OUT_MS);
addEventListener("beforeunload", (event) => {
  if (!storage.lasts && storage.keys().some((key) => UNSAVED.test(key))) event.preventDefault();
});

// Tabs tell each other of each change. One in the Hub's frame hears no others, so coming back to it counts too.
const catchUp = () => session.refresh({ ifChanged: true });
const tabs = new BroadcastChannel(TOKEN);
session.addEventListener("change", () => tabs.postMessage(null));
tabs.onmessage = catchUp;
addEventListener("focus", catchUp);
document.addEventListener("visibilitychange", () => document.hidden || catchUp());

// web/routes/sign_in.py sends the browser here.
const address = new URL(location.href);
const ending = address.searchParams.get("signed-out");
if (ending) {
  signOuts.add(ending);
  address.searchParams.delete("signed-out");
  history.replaceState(history.state, "", address);
}
session.refresh();
