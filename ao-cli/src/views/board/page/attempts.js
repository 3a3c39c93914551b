// The attempts at each task, side by side.

/** @import { Session } from "./types.js" */

import { actionButtons, check } from "./actions.js";
import { button, byId, el, render, withAttrs } from "./dom.js";
import { checkPill, counted, lineCounts, spending, statusPill } from "./labels.js";
import { passes } from "./lanes.js";
import { openPanel } from "./panel.js";
import { state } from "./state.js";

/** @param {Session} session */
function took({ startedAt, finishedAt }) {
  if (!startedAt || !finishedAt) return null;
  const seconds = Math.round((Date.parse(finishedAt) - Date.parse(startedAt)) / 1000);
  return seconds < 90 ? `took ${seconds}s` : `took ${Math.round(seconds / 60)}m`;
}

/** @param {Session} session */
function attempt(session) {
  const { id, harness, changes, report, isTerminated } = session;
  const act = (/** @type {string} */ label, /** @type {() => unknown} */ run) =>
    withAttrs(button("button", run, label), { "data-focus": `attempt/${id}/${label}` });
  const orders = actionButtons(session, "attempt");
  if (!isTerminated && changes?.files) orders.prepend(act("Check", () => check(session)));
  orders.prepend(act("Diff", () => openPanel(session, "diff")));
  const size = changes?.files ? [counted(changes.files, "file"), lineCounts(changes)] : ["No commits"];
  const element = el(
    "li",
    "attempt",
    el("div", "head", el("strong", "", harness), el("code", "", id), statusPill(session)),
    el("div", "facts", ...size, el("span", "", took(session)), session.usage && el("span", "", spending(session)), checkPill(session)),
    el("p", report ? "report" : "report quiet", report ?? "It has given no report."),
    orders,
  );
  return withAttrs(element, { "data-attempt": id });
}

/** @param {Session[]} all */
export function drawAttempts(all) {
  const open = all.filter((it) => it.attempts.length > 0 && !it.isTerminated && passes(it));
  const groups = new Map(open.map(({ id, attempts }) => {
    const ids = [id, ...attempts].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    return [ids[0], ids.flatMap((id) => all.find((it) => it.id === id) ?? [])];
  }));
  byId("section", "attempts").hidden = groups.size === 0;
  render(byId("div", "attempt-groups"), [[...groups], state.busy, state.connection], () =>
    [...groups.values()].flatMap((group) => [el("h3", "", group[0]?.summary), el("ul", "", ...group.map(attempt))]),
  );
}
