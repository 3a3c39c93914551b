// The backlog's view: the tasks in the order that they can start in, their attempts, and the landing queue.

/** @import { Session } from "./types.js" */

import { drawAttempts } from "./attempts.js";
import { card } from "./cards.js";
import { arrange, byId, el, render } from "./dom.js";
import { passes } from "./lanes.js";
import { drawQueue } from "./queue.js";
import { allSessions, state, watch } from "./state.js";

const byNumber = new Intl.Collator("en", { numeric: true });
/** @type {HTMLElement[]} */
const columns = [];

/**
 * The sessions of each step. The first wait for nothing, and each later one for some of the step before.
 * @param {Session[]} all
 */
function steps(all) {
  const named = new Map(all.map((session) => [session.id, session]));
  /** @type {Map<Session, number>} */
  const known = new Map();
  /** @type {(session: Session) => number} */
  const stepOf = (session) => {
    const earlier = () => [...session.after, session.stackedOn ?? ""].flatMap((id) => named.get(id) ?? []);
    const step = known.get(session) ?? Math.max(0, ...earlier().map((it) => stepOf(it) + 1));
    known.set(session, step);
    return step;
  };
  // This also visits what they wait for, so a task that has landed stays while another is after it.
  all.filter(({ isTerminated, kind, attempts }) => !isTerminated && kind === "worker" && attempts.length === 0).forEach(stepOf);
  /** @type {Session[][]} */
  const grouped = [];
  for (const [session, step] of known) (grouped[step] ??= []).push(session);
  return grouped.map((sessions) => sessions.sort((a, b) => byNumber.compare(a.id, b.id)));
}

/**
 * @param {Session[]} sessions
 * @param {number} index
 */
function column(sessions, index) {
  const list = columns[index]?.querySelector("ul") ?? el("ul", "cards");
  list.dataset.empty = "None match the filter";
  arrange(list, sessions.filter(passes).map(card));
  return (columns[index] ??= el("section", "step", el("h3", "", `Step ${index + 1}`), list));
}

function draw() {
  if (state.view !== "backlog") return;
  const all = allSessions().filter(({ projectId }) => !state.project || projectId === state.project);
  const shown = steps(all).map(column);
  arrange(byId("div", "steps"), shown);
  const none = shown.length === 0 && `No ${all.some((it) => it.attempts.length > 0 && !it.isTerminated) ? "other " : ""}task is open${state.project && ` in ${state.project}`}.`;
  render(byId("p", "no-steps"), none, () => [none]);
  drawAttempts(all);
  drawQueue();
}

export function startBacklog() {
  watch(draw);
}
