// What a person can do with one session. The daemon decides, and the page shows its answer.

/** @import { Child, Session } from "./types.js" */

import { Failure, post, problemOf } from "./api.js";
import { ask, showError, showSuccess } from "./dialogs.js";
import { button, el, withAttrs } from "./dom.js";
import { refresh } from "./sync.js";
import { state, update, watch } from "./state.js";
import { teardownProblem, title } from "./labels.js";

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

/**
 * @param {Session} session
 * @param {string} yes
 * @param {string} effect
 * @param {{isRisky?: boolean, more?: Child}} [options]
 */
function confirm(session, yes, effect, { isRisky, more } = {}) {
  const body = [el("p", "subject", title(session)), el("p", "", effect), more];
  return ask({ title: `${yes} ${session.id}?`, body, yes, isRisky });
}

/** @param {Session} session */
function hasAgent(session) {
  return session.state === "running" || session.state === "starting";
}

/** @param {Session} session */
function killLabel(session) {
  return (hasAgent(session) || session.status === "asleep") && session.status !== "merged" ? "Kill" : "Clean up";
}

/** @param {Session} session */
async function end(session) {
  const { id } = session;
  const yes = killLabel(session);
  const effect = "Its processes end and its worktree goes. Its work is saved, and Restore brings it back.";
  if (!(await confirm(session, yes, effect, { isRisky: true }))) return;
  await attempt(session, "Ending…", async () => {
    const reply = await post(`/sessions/${id}/kill`).catch(async (error) => {
      const { code, message } = problemOf(error);
      if (code !== "SESSION_PINNED") throw error;
      const consent = withAttrs(el("input"), { type: "checkbox", required: "" });
      const body = [el("p", "", "The order was refused, and nothing has changed."), el("label", "check", consent, "End it all the same")];
      return (await ask({ title: message, body, yes, isRisky: true })) && post(`/sessions/${id}/kill`, { force: true });
    });
    const problem = reply && teardownProblem(reply.session);
    if (problem) throw new Failure(problem);
    return reply && `Terminated ${id}`;
  });
}

/**
 * @param {Session} session
 * @param {boolean} [isByKey]
 */
async function restore(session, isByKey) {
  if (isByKey && !(await confirm(session, "Restore", "Its agent starts again where it was."))) return;
  return attempt(session, "Restoring…", async () => {
    const reply = await post(`/sessions/${session.id}/restore`);
    const how = reply.session.opening === "fresh" ? ", in a new conversation" : "";
    return reply.changed ? `Restored ${session.id}${how}` : `${session.id} was running already`;
  });
}

/** @param {Session} session */
async function pin(session) {
  const effect = "It can then be ended. If its work has landed, it ends now.";
  if (session.isPinned && !(await confirm(session, "Unpin", effect))) return;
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
  const others = session.attempts.length > 0 ? ` The other attempts, ${session.attempts.join(", ")}, then end.` : "";
  if (!(await confirm(session, "Merge", way + others, { more: el("label", "", "Method", method) }))) return;
  await attempt(session, "Merging…", async () => {
    const landed = await order(session, "merge", { method: method.value, head });
    if (!landed) return `${session.id} is in the landing queue`;
    return landed.wasMerged ? `${session.id} was merged already` : `Merged ${session.id} at ${landed.commit.slice(0, 7)}`;
  });
}

/** @param {Session} session */
export function check(session) {
  return attempt(session, "Checking…", async () => {
    return (await order(session, "check")) ? `${session.id} has passed its checks` : null;
  });
}

/** When each order was given whose result has yet to be told. @type {Map<string, number>} */
const awaited = new Map();

/**
 * Gives the landing queue an order. It is null if that takes long, since a wait would hold one of
 * the browser's few connections.
 * @param {Session} session
 * @param {"merge" | "check"} route
 */
async function order({ id }, route, terms = {}) {
  const latest = state.queue.results.find(({ sessionId }) => sessionId === id);
  try {
    return await post(`/sessions/${id}/${route}`, { ...terms, timeout: "2s" });
  } catch (error) {
    if (problemOf(error).code !== "TIMED_OUT") throw error;
    awaited.set(id, latest ? Date.parse(latest.at) : 0);
    return null;
  }
}

export function startResults() {
  watch(() => {
    for (const { sessionId, at, error, message } of state.queue.results) {
      if (Date.parse(at) <= (awaited.get(sessionId) ?? Infinity)) continue;
      awaited.delete(sessionId);
      if (error) showError(new Failure(error));
      else showSuccess(`${sessionId}: ${message}`);
    }
  });
}

/** @param {Session} session */
async function start(session) {
  const effect = `It starts from ${session.base} as that is now, without the work that it waits for.`;
  if (!(await confirm(session, "Start", effect))) return;
  await attempt(session, "Starting…", () => post(`/sessions/${session.id}/start`).then(() => null));
}

/**
 * @typedef {object} Action
 * @property {string} key Its shortcut.
 * @property {(session: Session) => string} label
 * @property {(session: Session) => boolean} applies Whether to offer it.
 * @property {(session: Session) => boolean} isOnCard Whether a card has room for it.
 * @property {(session: Session, isByKey?: boolean) => Promise<void>} run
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
    isOnCard: ({ status, finishedAt }) => status === "mergeable" || status === "ready" || (status === "asleep" && finishedAt !== null),
    run: merge,
  },
  start: {
    key: "s",
    label: () => "Start now",
    applies: ({ status }) => status === "waiting" || status === "blocked",
    isOnCard: ({ status }) => status === "blocked",
    run: start,
  },
  restore: {
    key: "r",
    label: ({ status }) => (status === "asleep" ? "Wake" : "Restore"),
    applies: (session) => !hasAgent(session),
    isOnCard: (session) => session.state !== "terminating",
    run: restore,
  },
  // This goes by the state, not the status, so a merged session that has a worktree can be ended.
  end: { key: "x", label: killLabel, applies: (session) => !session.isTerminated, isOnCard: () => true, run: end },
};

/**
 * @param {Session} session
 * @param {"card" | "panel" | "attempt"} place
 */
export function actionButtons(session, place) {
  const busy = state.busy[session.id];
  const buttons = Object.entries(ACTIONS)
    .filter(([name, { applies, isOnCard }]) => applies(session) && (place === "panel" || isOnCard(session) || (place === "attempt" && name === "merge")))
    // An ending must get through, however long another order takes.
    .filter(([name]) => state.connection === "connected" && (!busy || name === "end"))
    .map(([name, { key, label, isOnCard, run }]) => {
      const suggested = isOnCard(session) && !session.isTerminated ? "suggested" : "";
      return withAttrs(button(`button ${name} ${suggested}`, () => run(session), label(session)), {
        "data-focus": place === "panel" ? `panel/${name}` : `${place}/${session.id}/${name}`,
        "aria-keyshortcuts": key,
        title: `${label(session)} ${session.id} (${key})`,
      });
    });
  return el("div", "actions", busy && el("span", "doing", busy), ...buttons);
}
