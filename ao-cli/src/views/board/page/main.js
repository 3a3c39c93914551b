// Starts the page: gets its token, sets up each view, and follows the daemon.

import { startResults } from "./actions.js";
import { redeemTicket } from "./api.js";
import { startBacklog } from "./backlog.js";
import { startBanners } from "./banners.js";
import { startDiff } from "./diff.js";
import { startInbox } from "./inbox.js";
import { startLanes } from "./lanes.js";
import { find, follow, reconnect } from "./sync.js";
import { startMessageBox } from "./message.js";
import { openPanel, startPanel } from "./panel.js";
import { startShortcuts } from "./shortcuts.js";
import { startSpawn } from "./spawn.js";
import { startToolbar } from "./toolbar.js";
import { ignoreSecondClicks } from "./stray_input.js";
import { startTerminal } from "./terminal.js";

/** The address may name a session, or hold a ticket from `ao board`, which works once. */
async function readAddress() {
  const name = location.hash.slice(1);
  const ticket = new URLSearchParams(name).get("ticket");
  try {
    if (ticket) {
      history.replaceState(null, "", "/");
      await redeemTicket(ticket);
      reconnect();
    } else if (name) {
      const session = await find(decodeURIComponent(name));
      if (session) openPanel(session);
    }
  } catch {
    // A token from before may still be good. If it is not, the page says how to get one.
  }
}

addEventListener("hashchange", readAddress);

ignoreSecondClicks();
startToolbar();
startBanners();
startInbox();
startLanes();
startBacklog();
startPanel();
startMessageBox();
startTerminal();
startDiff();
startResults();
startSpawn();
startShortcuts();
await readAddress();
follow();
