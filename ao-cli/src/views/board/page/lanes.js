// The sessions that pass the filter, each in its lane.

/** @import { Lane, Session } from "./types.js" */

import { card, forgetCards } from "./cards.js";
import { arrange, render, byId } from "./dom.js";
import { allSessions, state, update, watch } from "./state.js";
import { appearance } from "./labels.js";

/** What each lane says when the whole fleet has nothing for it. @type {Record<Lane, string>} */
const EMPTY = {
  working: "No agent is working",
  needs: "Nothing waits for you",
  review: "Nothing is in review",
  ready: "Nothing is ready yet",
  done: "No session has ended",
};
const LANES = /** @type {Lane[]} */ (Object.keys(EMPTY));
/** With more sessions than this, cards give up their second lines. */
const DENSE_ABOVE = 24;
const MORE_ENDED = 200;

const done = byId("details", "lane-done");
const more = byId("button", "more-ended");
const byNumber = new Intl.Collator("en", { numeric: true });

/** @param {Session} session */
export function passes(session) {
  const { id, displayName, summary, branch, harness, note, prs } = session;
  if (state.project && session.projectId !== state.project) return false;
  const pulls = prs.map((pull) => `#${pull.number} ${pull.title}`);
  const words = [id, displayName, summary, branch, harness, note, appearance(session).label, ...pulls];
  const text = words.join(" ").toLowerCase();
  return state.query.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

/**
 * First those that ask something, then those that failed, then the rest by id, and last the terminated, latest first.
 * @param {Session} a
 * @param {Session} b
 */
function inOrder(a, b) {
  const rank = (/** @type {Session} */ { status, isTerminated }) =>
    [status === "needs_input", status === "failed", !isTerminated, true].indexOf(true);
  const byEnd = a.isTerminated ? Date.parse(b.changedAt) - Date.parse(a.changedAt) : 0;
  return rank(a) - rank(b) || byEnd || byNumber.compare(a.id, b.id);
}

/** @param {Lane} lane */
export function sessionsIn(lane) {
  return allSessions().filter((it) => appearance(it).lane === lane && passes(it)).sort(inOrder);
}

/**
 * @param {string} id
 * @param {string} text
 */
function label(id, text) {
  render(byId("span", id), text, () => [text]);
}

/** @param {Session[]} sessions */
function drawDone(sessions) {
  const projects = (state.fleet?.projects ?? []).filter(({ id }) => !state.project || id === state.project);
  const terminated = projects.reduce((sum, project) => sum + project.terminated, 0);
  const holding = sessions.filter((session) => !session.isTerminated).length;
  label("count-done", `${state.query ? sessions.length : terminated + holding}`);
  label("done-holding", holding ? `${holding} not cleaned up` : "");
  more.hidden = terminated <= state.endedLimit;
  done.open = state.isDoneOpen;
}

function draw() {
  const active = state.fleet?.sessions ?? [];
  const board = byId("main", "board");
  board.classList.toggle("dense", active.filter(passes).length > DENSE_ABOVE);
  board.dataset.view = state.view;
  board.classList.toggle("empty", state.fleet !== null && active.length === 0);
  for (const lane of LANES) {
    const sessions = sessionsIn(lane);
    const list = byId("ul", `cards-${lane}`);
    const isFolded = state.view !== "lanes" || (lane === "done" && !state.isDoneOpen);
    arrange(list, isFolded ? [] : sessions.map(card));
    list.dataset.empty = state.query ? "None match the filter" : state.project ? `None in ${state.project}` : EMPTY[lane];
    if (lane === "done") drawDone(sessions);
    else label(`count-${lane}`, `${sessions.length}`);
  }
  forgetCards();
}

export function startLanes() {
  watch(draw);
  // Not `toggle`, which comes later, when a redraw may have put the fold back.
  done.querySelector("summary")?.addEventListener("click", (event) => {
    event.preventDefault();
    update({ isDoneOpen: !state.isDoneOpen });
  });
  more.addEventListener("click", () => update({ endedLimit: state.endedLimit + MORE_ENDED }));
}
