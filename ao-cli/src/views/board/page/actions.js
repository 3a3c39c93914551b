// What a person can do with one session. The daemon decides, and the page shows its answer.

/** @import { Session } from "./types.js" */

import { post, problemOf } from "./api.js";
import { ask, showError, showSuccess } from "./dialogs.js";
import { button, el, withAttrs } from "./dom.js";
import { refresh } from "./sync.js";
import { state, update } from "./state.js";
import { title } from "./labels.js";

/**
 * Shows the session as busy until the daemon has answered, and then what it said.
 * @param {Session} session
 * @param {string} doing
 * @param {() => Promise<string | null>} work
 */
async function attempt({ id }, doing, work) {
  update({ busy: { ...state.busy, [id]: doing } });
  try {
    const message = await work();
    if (message) showSuccess(message);
  } catch (error) {
    showError(error);
  }
  update({ busy: { ...state.busy, [id]: undefined } });
  refresh();
}

/** @param {Session} session */
function hasAgent(session) {
  return session.state === "running" || session.state === "starting";
}

/** @param {Session} session */
function killLabel(session) {
  return hasAgent(session) && session.status !== "merged" ? "Kill" : "Clean up";
}

/** @param {Session} session */
async function end(session) {
  const { id } = session;
  const yes = killLabel(session);
  const effect = "Its processes end and its worktree goes. Its work is saved, and Restore brings it back.";
  const body = [el("p", "subject", title(session)), el("p", "", effect)];
  if (hasAgent(session) && !(await ask({ title: `${yes} ${id}?`, body, yes, risk: "high" }))) return;
  await attempt(session, "Ending…", async () => {
    try {
      await post(`/sessions/${id}/kill`);
    } catch (error) {
      const { code, message } = problemOf(error);
      if (code !== "SESSION_PINNED") throw error;
      const body = [el("p", "", "The order was refused, and nothing has changed.")];
      // No button has the focus here, so a second Enter cannot override a pin by accident.
      const consent = withAttrs(el("input"), { type: "checkbox", required: "" });
      const override = el("label", "check", consent, "End it all the same");
      if (!(await ask({ title: message, body: [...body, override], yes, risk: "high" }))) return null;
      await post(`/sessions/${id}/kill`, { force: true });
    }
    return `Terminated ${id}`;
  });
}

/** @param {Session} session */
function restore(session) {
  return attempt(session, "Restoring…", async () => {
    const reply = await post(`/sessions/${session.id}/restore`);
    const how = reply.session.opening === "fresh" ? ", in a new conversation" : "";
    return reply.changed ? `Restored ${session.id}${how}` : `${session.id} was running already`;
  });
}

/** @param {Session} session */
function pin(session) {
  return attempt(session, session.isPinned ? "Unpinning…" : "Pinning…", async () => {
    await post(`/sessions/${session.id}/pin`, {}, session.isPinned ? "DELETE" : "POST");
    return null;
  });
}

/** @param {Session} session */
async function merge(session) {
  const pull = session.prs.find((pull) => pull.state === "open");
  // The order is for the commit that this dialog names, whatever is committed while it is open.
  const head = session.head ?? session.baseCommit;
  const way = pull
    ? `Pull request #${pull.number}, at ${head.slice(0, 7)}, is merged into ${pull.baseBranch}.`
    : `${session.branch}, at ${head.slice(0, 7)}, is merged into ${session.base} if the project's checks pass.`;
  const methods = ["merge", "squash", "rebase"].map((method) => el("option", "", method));
  const method = withAttrs(el("select", "", ...methods), { name: "method" });
  const body = [el("p", "subject", title(session)), el("p", "", way), el("label", "", "Method", method)];
  if (!(await ask({ title: `Merge ${session.id}?`, body, yes: "Merge" }))) return;
  await attempt(session, "Merging…", async () => {
    const landed = await post(`/sessions/${session.id}/merge`, { method: method.value, head });
    if (landed.wasMerged) return `${session.id} was merged already`;
    return `Merged ${session.id} at ${landed.commit.slice(0, 7)}`;
  });
}

/**
 * @typedef {object} Action
 * @property {string} key Its shortcut.
 * @property {(session: Session) => string} label
 * @property {(session: Session) => boolean} applies Whether to offer it.
 * @property {(session: Session) => boolean} isOnCard Whether a card has room for it.
 * @property {(session: Session) => Promise<void>} run
 */

/** @type {Record<string, Action>} */
export const ACTIONS = {
  pin: {
    key: "p",
    label: (session) => (session.isPinned ? "Unpin" : "Pin"),
    applies: (session) => !session.isTerminated,
    isOnCard: () => false,
    run: pin,
  },
  merge: {
    key: "m",
    label: () => "Merge",
    applies: ({ state, status }) =>
      ["running", "exited", "stopped"].includes(state) && !["merged", "checking"].includes(status),
    isOnCard: (session) => session.status === "mergeable",
    run: merge,
  },
  restore: {
    key: "r",
    label: () => "Restore",
    applies: (session) => !hasAgent(session),
    isOnCard: (session) => session.state !== "terminating",
    run: restore,
  },
  // This goes by the state, not the status, so a merged session that has a worktree can be ended.
  end: { key: "x", label: killLabel, applies: (session) => !session.isTerminated, isOnCard: () => true, run: end },
};

/**
 * @param {Session} session
 * @param {"card" | "panel"} place
 */
export function actionButtons(session, place) {
  const busy = state.busy[session.id];
  const buttons = Object.entries(ACTIONS)
    .filter(([, { applies, isOnCard }]) => applies(session) && (place === "panel" || isOnCard(session)))
    // An ending must get through, however long another order takes.
    .filter(([name]) => !busy || name === "end")
    .map(([name, { key, label, isOnCard, run }]) => {
      const suggested = isOnCard(session) && !session.isTerminated ? "suggested" : "";
      return withAttrs(button(`button ${name} ${suggested}`, () => run(session), label(session)), {
        "data-focus": place === "card" ? `card/${session.id}/${name}` : `panel/${name}`,
        "aria-keyshortcuts": key,
        title: `${label(session)} ${session.id} (${key})`,
      });
    });
  return el("div", "actions", busy && el("span", "doing", busy), ...buttons);
}
