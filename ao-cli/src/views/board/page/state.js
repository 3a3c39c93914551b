// What the page knows and what the person has chosen. Views draw from it and keep nothing else.

/** @import { Fleet, InboxItem, Queue, Session, Tab } from "./types.js" */

import { saveFocus } from "./dom.js";

export const state = {
  /** @type {"connecting" | "connected" | "lost" | "locked"} */
  connection: "connecting",
  /** All but the terminated. @type {Fleet | null} */
  fleet: null,
  /** @type {InboxItem[]} */
  inbox: [],
  /** @type {Queue} */
  queue: { checking: [], waiting: [], results: [] },
  /** The latest terminated sessions, read only while they are wanted. @type {Session[]} */
  ended: [],
  endedLimit: 60,
  /** Goes up whenever the journal may have a new event. */
  journalVersion: 0,
  /** @type {"lanes" | "backlog"} */
  view: "lanes",
  project: "",
  query: "",
  isDoneOpen: false,
  /** The session whose panel is open. @type {Session | null} */
  open: null,
  /** @type {Tab} */
  tab: "terminal",
  /** The label of each session's running action. @type {Record<string, string | undefined>} */
  busy: {},
};

/** @type {(() => void)[]} */
const views = [];

/** @param {() => void} view */
export function watch(view) {
  views.push(view);
}

/** @param {Partial<typeof state>} changes */
export function update(changes) {
  const restoreFocus = saveFocus();
  Object.assign(state, changes);
  for (const view of views) view();
  restoreFocus();
}

/** Every session that the page knows, once each. */
export function allSessions() {
  const active = state.fleet?.sessions ?? [];
  const ids = new Set(active.map((session) => session.id));
  return [...active, ...state.ended.filter((session) => !ids.has(session.id))];
}

/**
 * Whether the session is in the project that the person has chosen, if they have.
 * @param {string} id
 */
export function isInProject(id) {
  return !state.project || id.replace(/-\d+$/, "") === state.project;
}
