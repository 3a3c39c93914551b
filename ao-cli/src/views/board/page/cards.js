// One session, small enough for a lane.

/** @import { PullRequest, Session } from "./types.js" */

import { button, el, withAttrs, icon, render, visible } from "./dom.js";
import { actionButtons } from "./actions.js";
import { openPanel } from "./panel.js";
import { allSessions, state } from "./state.js";
import { age, appearance, contextUse, noteOf, spending, statusAge, statusPill, teardownProblem, title } from "./labels.js";

/** @type {Map<string, HTMLLIElement>} */
const cards = new Map();

/** @param {PullRequest} pull */
function pullChip({ number, state, checks }) {
  const isChecked = state === "open" && checks !== "none" && checks !== "unknown";
  const mark = isChecked && el("span", checks, icon(checks, `checks ${checks}`));
  return el("span", "chip", icon("pull", "pull request"), `${number}`, mark);
}

/** @param {string} id */
function dependency(id) {
  const other = allSessions().find((session) => session.id === id);
  const hasLanded = other?.status === "merged";
  return el("span", "chip", hasLanded && el("span", "passed", icon("passed", "landed")), other?.displayName ?? id);
}

/** @param {Session} session */
function content(session) {
  const { id, displayName, summary, problem, usage } = session;
  const note = noteOf(session);
  const open = withAttrs(button("title", () => openPanel(session), title(session)), {
    "data-focus": `card/${id}`,
    title: visible(summary),
  });
  const remark = (problem ?? teardownProblem(session))?.message ?? (session.needsPerson ? note : null) ?? session.report ?? note;
  return [
    el(
      "div",
      "head",
      open,
      session.isPinned && icon("pin", "pinned"),
      statusAge(session),
    ),
    displayName && el("p", "summary", summary),
    remark && el("p", "note", remark),
    el(
      "div",
      "facts",
      el("code", "", id),
      el("span", "harness", session.harness),
      (session.host !== null || session.sandboxed) && el("span", "chip", session.host ?? "sandbox"),
      usage && withAttrs(el("span", "chip", spending(session)), { title: usage.model ?? "" }),
      !session.isTerminated && contextUse(session) && el("span", "chip", `context ${contextUse(session)}`),
      session.kind === "orchestrator" && el("span", "chip", "orchestrator"),
      session.land && !session.isTerminated && el("span", "chip", "lands"),
      ...session.prs.slice(-2).map(pullChip),
    ),
    state.view === "backlog" && session.after.length > 0 && el("div", "after", "After", ...session.after.map(dependency)),
    el("div", "foot", statusPill(session), actionButtons(session, "card")),
  ];
}

/**
 * The same element for as long as the session is listed, drawn again only when it has changed.
 * @param {Session} session
 */
export function card(session) {
  const element = cards.get(session.id) ?? withAttrs(el("li"), { "data-id": session.id });
  cards.set(session.id, element);
  const isOpen = state.open?.id === session.id;
  const classes = `card ${appearance(session).tone}${isOpen ? " open" : ""}`;
  if (element.className !== classes) element.className = classes;
  const others = state.view === "backlog" && session.after.map((id) => allSessions().find((it) => it.id === id)?.status);
  render(element, [session, age(session.statusSince), state.busy[session.id], state.connection, others], () => content(session));
  return element;
}

export function forgetCards() {
  const ids = new Set(allSessions().map(({ id }) => id));
  for (const id of cards.keys()) if (!ids.has(id)) cards.delete(id);
}
