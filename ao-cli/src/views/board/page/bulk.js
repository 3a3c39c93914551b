// Orders for many sessions. The plan comes first, and only what it listed is confirmed.

/** @import { Plan, Session } from "./types.js" */

import { Failure, post } from "./api.js";
import { ask, showError, showSuccess, showUndoable } from "./dialogs.js";
import { el } from "./dom.js";
import { state } from "./state.js";
import { counted, statusPill, teardownProblem, title } from "./labels.js";

const SAVED = "Their work is saved, and Restore brings it back.";

export const BULK_ACTIONS = {
  cleanup: { verb: "Clean up", past: "Cleaned up", effect: `Their worktrees go. ${SAVED}` },
  restore: { verb: "Restore", past: "Restored", effect: "Their agents start again where they were." },
  stop: { verb: "Stop", past: "Stopped", effect: "Their agents end. Their worktrees stay as they are." },
  kill: { verb: "Kill", past: "Terminated", effect: `Their processes and worktrees go. ${SAVED}` },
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
 * Brings these sessions back as they were, and no others.
 * @param {Session[]} sessions
 */
async function undo(sessions) {
  const since = sessions.map(({ changedAt }) => changedAt).sort((a, b) => Date.parse(a) - Date.parse(b))[0];
  try {
    /** @type {Plan} */
    const done = await post("/bulk", { action: "restore", since, confirmed: sessions.map(({ id }) => id) });
    const message = `Restored ${counted(done.sessions.length, "session")}`;
    if (done.sessions.length === sessions.length) return showSuccess(message);
    await ask({ title: `${message} of ${sessions.length}`, body: [leftOut("Failed", done.failed), leftOut("Left as they are", done.skipped)] });
  } catch (error) {
    showError(error);
  }
}

/**
 * @param {keyof typeof BULK_ACTIONS} action
 * @param {string} project Empty for all.
 */
export async function runBulk(action, project = state.project) {
  const { verb, past, effect } = BULK_ACTIONS[action];
  const terms = { action, projectId: project || null };
  const where = project ? ` in ${project}` : "";
  try {
    /** @type {Plan} */
    const plan = await post("/bulk", { ...terms, dryRun: true });
    const spared = leftOut("Left as they are", plan.skipped);
    if (plan.sessions.length === 0) {
      await ask({ title: `Nothing to ${verb.toLowerCase()}${where}`, body: [spared] });
      return;
    }
    const yes = `${verb} ${counted(plan.sessions.length, "session")}`;
    const listed = el("ul", "plan", ...plan.sessions.map((session) => row(session)));
    const body = [el("p", "", effect), listed, spared];
    if (!(await ask({ title: `${yes}${where}?`, body, yes, isRisky: action !== "restore" }))) return;

    /** @type {Plan} */
    const done = await post("/bulk", { ...terms, confirmed: plan.sessions.map(({ id }) => id) });
    const message = `${past} ${counted(done.sessions.length, "session")}`;
    if (action === "restore") showSuccess(message);
    else if (done.sessions.length > 0) showUndoable(message, () => undo(done.sessions));
    for (const problem of done.sessions.map(teardownProblem)) if (problem) showError(new Failure(problem));
    if (done.sessions.length === plan.sessions.length) return;
    const rest = [leftOut("Failed", done.failed), leftOut("Left as they are", done.skipped)];
    await ask({ title: `${message} of ${plan.sessions.length}`, body: rest });
  } catch (error) {
    showError(error);
  }
}
