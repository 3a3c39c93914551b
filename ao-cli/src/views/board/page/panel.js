// One session in full.

/** @import { Session, Tab } from "./types.js" */

import { post } from "./api.js";
import { drawChecks } from "./checks.js";
import { drawDetails, drawPulls } from "./details.js";
import { showError } from "./dialogs.js";
import { drawDiff } from "./diff.js";
import { el, focusOn, withAttrs, icon, render, byId } from "./dom.js";
import { drawMessageBox } from "./message.js";
import { actionButtons } from "./actions.js";
import { drawReceipt } from "./receipt.js";
import { state, update, watch } from "./state.js";
import { find } from "./sync.js";
import { drawTimeline } from "./timeline.js";
import { problemView, appearance, statusPill, teardownProblem, title } from "./labels.js";

/** @type {Record<Tab, (session: Session) => void>} */
const VIEWS = {
  // It follows the state by itself, since it must also know when it is hidden.
  terminal: () => {},
  diff: drawDiff,
  checks: drawChecks,
  timeline: drawTimeline,
  pulls: drawPulls,
  details: drawDetails,
};
export const TABS = /** @type {Tab[]} */ (Object.keys(VIEWS));

const panel = byId("aside", "panel");
/** The last thing that the daemon was told a person has seen. */
let seen = "";

/**
 * @param {Session} session
 * @param {Tab} tab
 */
export function openPanel(session, tab = state.tab) {
  update({ open: session, tab });
  history.replaceState(null, "", `#${session.id}`);
  panel.focus();
  document.querySelector(".card.open")?.scrollIntoView({ block: "nearest" });
}

/**
 * The same for a session that the page may not have read.
 * @param {string} id
 * @param {Tab} [tab]
 */
export function openById(id, tab) {
  find(id).then((session) => session && openPanel(session, tab), showError);
}

export function closePanel() {
  const id = state.open?.id;
  update({ open: null });
  history.replaceState(null, "", "/");
  if (id) focusOn(`card/${id}`);
}

/** @param {Session} session */
function heading(session) {
  const facts = el(
    "p",
    "facts",
    el("code", "", session.id),
    el("span", "", session.harness),
    el("span", "branch", icon("branch", "branch"), el("code", "", session.branch)),
  );
  const pin = session.isPinned && icon("pin", "pinned");
  const name = el("div", "head", el("h2", "", title(session)), statusPill(session), pin);
  return [el("div", "about", name, facts), actionButtons(session, "panel")];
}

/** @param {Session} session */
function remark(session) {
  const [problem, note] = [session.problem ?? teardownProblem(session), session.note];
  if (problem) return el("div", "remark bad", problemView(problem));
  return note && el("p", `remark ${appearance(session).tone}`, note);
}

/** @param {Session} session */
function markSeen(session) {
  const snapshot = session.needsPerson && !document.hidden ? `${session.id} ${session.status}` : "";
  // If the call fails, the session only goes on asking for a look.
  if (snapshot && snapshot !== seen) post(`/sessions/${session.id}/seen`).catch(() => {});
  seen = snapshot;
}

function draw() {
  const session = state.open;
  panel.hidden = session === null;
  if (!session) return;
  render(byId("div", "panel-heading"), [session, state.busy[session.id], state.connection], () => heading(session));
  render(byId("div", "panel-remark"), session, () => [remark(session)]);
  render(byId("span", "pull-count"), session.prs.length, () => [`${session.prs.length || ""}`]);
  for (const tab of TABS) {
    const isShown = tab === state.tab;
    withAttrs(byId("button", `tab-${tab}`), { "aria-selected": `${isShown}`, tabindex: isShown ? "0" : "-1" });
    byId("section", `view-${tab}`).hidden = !isShown;
  }
  VIEWS[state.tab](session);
  drawMessageBox(session);
  drawReceipt(session);
  markSeen(session);
}

export function startPanel() {
  watch(draw);
  byId("button", "panel-close").addEventListener("click", closePanel);
  for (const [index, tab] of TABS.entries()) {
    const button = byId("button", `tab-${tab}`);
    button.addEventListener("click", () => update({ tab }));
    button.addEventListener("keydown", ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      const next = step && TABS.at((index + step) % TABS.length);
      if (!next) return;
      update({ tab: next });
      byId("button", `tab-${next}`).focus();
    });
  }
}
