// Orders for many sessions. The plan comes first, and only what it listed is confirmed.

/** @import { Plan, Session } from "./types.js" */

import { order } from "./api.js";
import { ask, complain, tell } from "./dialogs.js";
import { el } from "./dom.js";
import { state } from "./state.js";
import { counted, statusPill, title } from "./words.js";

const SAVED = "Their work is saved, and Restore brings it back.";

export const SWEEPS = {
  cleanup: { verb: "Clean up", past: "Cleaned up", fate: `Their worktrees go. ${SAVED}` },
  restore: { verb: "Restore", past: "Restored", fate: "Their agents start again where they were." },
  stop: { verb: "Stop", past: "Stopped", fate: "Their agents end. Their worktrees stay as they are." },
  kill: { verb: "Kill", past: "Terminated", fate: `Their processes and worktrees go. ${SAVED}` },
};

/**
 * @param {Session} session
 * @param {string} [remark]
 */
function row(session, remark) {
  const end = remark ? el("span", "remark", remark) : statusPill(session);
  return el("li", "", el("code", "", session.id), el("span", "name", title(session)), end);
}

/**
 * @param {string} heading
 * @param {Plan["skipped"]} left
 */
function leftOut(heading, left) {
  const rows = left.map(({ session, error }) => row(session, error.message));
  return rows.length > 0 && el("section", "", el("h3", "", heading), el("ul", "plan", ...rows));
}

/**
 * @param {keyof typeof SWEEPS} action
 * @param {string} project Empty for all.
 */
export async function sweep(action, project = state.project) {
  const { verb, past, fate } = SWEEPS[action];
  const terms = { action, projectId: project || null };
  const where = project ? ` in ${project}` : "";
  try {
    /** @type {Plan} */
    const plan = await order("/bulk", { ...terms, dryRun: true });
    const spared = leftOut("Left as they are", plan.skipped);
    if (plan.sessions.length === 0) {
      await ask({ title: `Nothing to ${verb.toLowerCase()}${where}`, body: [spared] });
      return;
    }
    const yes = `${verb} ${counted(plan.sessions.length, "session")}`;
    const listed = el("ul", "plan", ...plan.sessions.map((session) => row(session)));
    const body = [el("p", "", fate), listed, spared];
    const isGrave = action !== "restore";
    if (!(await ask({ title: `${yes}${where}?`, body, yes, isGrave, isWary: isGrave }))) return;

    /** @type {Plan} */
    const done = await order("/bulk", { ...terms, confirmed: plan.sessions.map(({ id }) => id) });
    const news = `${past} ${counted(done.sessions.length, "session")}`;
    if (done.sessions.length === plan.sessions.length) return tell(news);
    const rest = [leftOut("Failed", done.failed), leftOut("Left as they are", done.skipped)];
    await ask({ title: `${news} of ${plan.sessions.length}`, body: rest });
  } catch (error) {
    complain(error);
  }
}
