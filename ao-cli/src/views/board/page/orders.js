// What a person can order for one session. The daemon decides, and the page shows its answer.

/** @import { Session } from "./types.js" */

import { order, problemOf } from "./api.js";
import { ask, complain, tell } from "./dialogs.js";
import { button, el, having } from "./dom.js";
import { refresh } from "./live.js";
import { state, update } from "./state.js";
import { title } from "./words.js";

/**
 * Shows the session as busy until the daemon has answered, and then what it said.
 * @param {Session} session
 * @param {string} doing
 * @param {() => Promise<string | null>} work
 */
async function attempt({ id }, doing, work) {
  update({ busy: { ...state.busy, [id]: doing } });
  try {
    const news = await work();
    if (news) tell(news);
  } catch (error) {
    complain(error);
  }
  update({ busy: { ...state.busy, [id]: undefined } });
  refresh();
}

/** @param {Session} session */
function isAtWork(session) {
  return session.state === "running" || session.state === "starting";
}

/** @param {Session} session */
function endingOf(session) {
  return isAtWork(session) && session.status !== "merged" ? "Kill" : "Clean up";
}

/** @param {Session} session */
async function end(session) {
  const { id } = session;
  const yes = endingOf(session);
  const fate = "Its processes end and its worktree goes. Its work is saved, and Restore brings it back.";
  const body = [el("p", "subject", title(session)), el("p", "", fate)];
  if (isAtWork(session) && !(await ask({ title: `${yes} ${id}?`, body, yes, isGrave: true }))) return;
  await attempt(session, "Ending…", async () => {
    try {
      await order(`/sessions/${id}/kill`);
    } catch (error) {
      const { code, message } = problemOf(error);
      if (code !== "SESSION_PINNED") throw error;
      const body = [el("p", "", "The order was refused, and nothing has changed.")];
      // No button has the focus here, so a second Enter cannot override a pin by accident.
      const consent = having(el("input"), { type: "checkbox", required: "" });
      const override = el("label", "check", consent, "End it all the same");
      const question = { title: message, body: [...body, override], yes, isGrave: true };
      if (!(await ask(question))) return null;
      await order(`/sessions/${id}/kill`, { force: true });
    }
    return `Terminated ${id}`;
  });
}

/** @param {Session} session */
function restore(session) {
  return attempt(session, "Restoring…", async () => {
    const reply = await order(`/sessions/${session.id}/restore`);
    const how = reply.session.opening === "fresh" ? ", in a new conversation" : "";
    return reply.changed ? `Restored ${session.id}${how}` : `${session.id} was running already`;
  });
}

/** @param {Session} session */
function pin(session) {
  return attempt(session, session.isPinned ? "Unpinning…" : "Pinning…", async () => {
    await order(`/sessions/${session.id}/pin`, {}, session.isPinned ? "DELETE" : "POST");
    return null;
  });
}

/** @param {Session} session */
async function merge(session) {
  const pull = session.prs.find((pull) => pull.state === "open");
  const way = pull
    ? `Pull request #${pull.number} is merged into ${pull.baseBranch}.`
    : `${session.branch} is merged into ${session.base} in the project's own checkout.`;
  const methods = ["merge", "squash", "rebase"].map((method) => el("option", "", method));
  const method = having(el("select", "", ...methods), { name: "method" });
  const body = [el("p", "subject", title(session)), el("p", "", way), el("label", "", "Method", method)];
  if (!(await ask({ title: `Merge ${session.id}?`, body, yes: "Merge" }))) return;
  await attempt(session, "Merging…", async () => {
    const landed = await order(`/sessions/${session.id}/merge`, { method: method.value });
    return `Merged ${session.id} at ${landed.commit.slice(0, 7)}`;
  });
}

/**
 * @typedef {object} Order
 * @property {string} key Its shortcut.
 * @property {(session: Session) => string} label
 * @property {(session: Session) => boolean} fits Whether to offer it.
 * @property {(session: Session) => boolean} isNext Whether a card has room for it.
 * @property {(session: Session) => Promise<void>} give
 */

/** @type {Record<string, Order>} */
export const ORDERS = {
  pin: {
    key: "p",
    label: (session) => (session.isPinned ? "Unpin" : "Pin"),
    fits: (session) => !session.isTerminated,
    isNext: () => false,
    give: pin,
  },
  merge: {
    key: "m",
    label: () => "Merge",
    fits: ({ state, status }) => ["running", "exited", "stopped"].includes(state) && status !== "merged",
    isNext: (session) => session.status === "mergeable",
    give: merge,
  },
  restore: {
    key: "r",
    label: () => "Restore",
    fits: (session) => !isAtWork(session),
    isNext: (session) => session.state !== "terminating",
    give: restore,
  },
  // By state and never by status: whatever holds a process or a worktree can be ended.
  end: { key: "x", label: endingOf, fits: (session) => !session.isTerminated, isNext: () => true, give: end },
};

/**
 * @param {Session} session
 * @param {"card" | "panel"} place
 */
export function orderButtons(session, place) {
  const busy = state.busy[session.id];
  const buttons = Object.entries(ORDERS)
    .filter(([, { fits, isNext }]) => fits(session) && (place === "panel" || isNext(session)))
    // An ending must get through, however long another order takes.
    .filter(([name]) => !busy || name === "end")
    .map(([name, { key, label, isNext, give }]) => {
      const urged = isNext(session) && !session.isTerminated ? "urged" : "";
      return having(button(`button ${name} ${urged}`, () => give(session), label(session)), {
        "data-focus": place === "card" ? `card/${session.id}/${name}` : `panel/${name}`,
        "aria-keyshortcuts": key,
        title: `${label(session)} ${session.id} (${key})`,
      });
    });
  return el("div", "orders", busy && el("span", "doing", busy), ...buttons);
}
