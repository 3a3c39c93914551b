// What needs a person, and what has happened, above the lanes.

/** @import { InboxItem, Tab, Tone } from "./types.js" */

import { post } from "./api.js";
import { showError } from "./dialogs.js";
import { button, byId, el, render, withAttrs } from "./dom.js";
import { age, pill, sizeOf } from "./labels.js";
import { openById } from "./panel.js";
import { isInProject, state, watch } from "./state.js";

/** @type {Record<string, [label: string, tone: Tone]>} */
const KINDS = {
  needs_input: ["Needs input", "ask"],
  question: ["Question", "ask"],
  failed: ["Failed", "bad"],
  check_failed: ["Check failed", "bad"],
  merge_conflict: ["Conflict", "bad"],
  blocked: ["Blocked", "ask"],
  over_budget: ["Over budget", "ask"],
  unknown: ["No answer", "ask"],
  network_refused: ["Address refused", "ask"],
  stopped: ["Stopped", "ask"],
  ready: ["Ready", "good"],
  ended: ["Ended", "quiet"],
  landed: ["Landed", "done"],
};

/** Where a person deals with an item, if not in the terminal. @type {Record<string, Tab>} */
const TABS = { ready: "diff", landed: "diff", check_failed: "checks" };

/** @param {InboxItem} item */
function row({ sessionId, displayName, type, at, message, hint, report, changes }) {
  const open = () => openById(sessionId, TABS[type] ?? "terminal");
  const words = report ? `${message}: ${report}` : message;
  return el(
    "li",
    "",
    pill(...(KINDS[type] ?? [type, "quiet"])),
    withAttrs(button("name", open, displayName ?? sessionId), { "data-focus": `inbox/${sessionId}` }),
    withAttrs(el("span", "words", words), { title: words }),
    changes && el("span", "size", sizeOf(changes)),
    el("code", "", hint),
    el("time", "", age(at)),
  );
}

function draw() {
  const items = state.inbox.filter(({ sessionId }) => isInProject(sessionId));
  byId("section", "inbox").hidden = items.length === 0;
  byId("button", "clear-inbox").hidden = state.project !== "" || !items.some((item) => item.isNews);
  render(byId("span", "count-inbox"), items.length, () => [`${items.length}`]);
  render(byId("ul", "inbox-items"), [items, items.map(({ at }) => age(at))], () => items.map(row));
}

export function startInbox() {
  watch(draw);
  byId("button", "clear-inbox").addEventListener("click", () => post("/inbox", {}, "DELETE").catch(showError));
}
