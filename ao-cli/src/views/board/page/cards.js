// One session, small enough for a lane.

/** @import { PullRequest, Session } from "./types.js" */

import { button, el, having, icon, paint, visible } from "./dom.js";
import { orderButtons } from "./orders.js";
import { openPanel } from "./panel.js";
import { known, state } from "./state.js";
import { age, standing, statusAge, statusPill, title } from "./words.js";

/** @type {Map<string, HTMLLIElement>} */
const cards = new Map();

/** @param {PullRequest} pull */
function pullChip({ number, state, checks }) {
  const isChecked = state === "open" && checks !== "none" && checks !== "unknown";
  const mark = isChecked && el("span", checks, icon(checks, `checks ${checks}`));
  return el("span", "chip", icon("pull", "pull request"), `${number}`, mark);
}

/** @param {Session} session */
function content(session) {
  const { id, displayName, summary, problem, note } = session;
  const open = having(button("title", () => openPanel(session), title(session)), {
    "data-focus": `card/${id}`,
    title: visible(summary),
  });
  const remark = problem?.message ?? note;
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
      session.kind === "orchestrator" && el("span", "chip", "orchestrator"),
      ...session.prs.slice(-2).map(pullChip),
    ),
    el("div", "foot", statusPill(session), orderButtons(session, "card")),
  ];
}

/**
 * The same element for as long as the session is known, drawn again only when it has changed.
 * @param {Session} session
 */
export function card(session) {
  const element = cards.get(session.id) ?? having(el("li"), { "data-id": session.id });
  cards.set(session.id, element);
  const isOpen = state.open?.id === session.id;
  const classes = `card ${standing(session).tone}${isOpen ? " open" : ""}`;
  if (element.className !== classes) element.className = classes;
  paint(element, [session, age(session.statusSince), state.busy[session.id]], () => content(session));
  return element;
}

export function forgetCards() {
  const ids = new Set(known().map(({ id }) => id));
  for (const id of cards.keys()) if (!ids.has(id)) cards.delete(id);
}
