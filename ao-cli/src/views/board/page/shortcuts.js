// The board by keyboard.

/** @import { Tab } from "./types.js" */

import { ask } from "./dialogs.js";
import { el, focusOn, byId } from "./dom.js";
import { sessionsIn } from "./lanes.js";
import { ACTIONS } from "./actions.js";
import { TABS, closePanel, openPanel } from "./panel.js";
import { openSpawn } from "./spawn.js";
import { allSessions, state, update } from "./state.js";

/** @type {[keys: string, does: string][]} */
const LEGEND = [
  ["j k", "Next and previous session"],
  ["h l", "The lane beside"],
  ["a", "The next that needs you"],
  ["Enter", "Open the session"],
  ["Esc", "Leave a field, or close"],
  ["/", "Filter"],
  ["n", "New session"],
  ["d", "Unfold Done"],
  ["b", "The lanes or the backlog"],
  ["1–6", "The panel's tabs"],
  ["i", "Write a message"],
  ["Ctrl ]", "Enter or leave the terminal"],
  ["p", "Pin or unpin"],
  ["m", "Merge"],
  ["r", "Restore"],
  ["s", "Start a waiting task now"],
  ["x", "Kill or clean up"],
];

export function showShortcuts() {
  const rows = LEGEND.map(([keys, does]) => {
    const caps = keys.split(" ").map((key) => el("kbd", "", key));
    return el("div", "", el("dt", "", ...caps), el("dd", "", does));
  });
  ask({ title: "Keys", body: [el("dl", "legend", ...rows)] });
}

/** The session whose card has the focus, or else the open one. */
function current() {
  const id = document.activeElement?.closest(".card")?.getAttribute("data-id");
  return allSessions().find((session) => session.id === id) ?? state.open;
}

/** @param {string | null | undefined} id */
function goTo(id) {
  const session = allSessions().find((session) => session.id === id);
  if (!session) return;
  if (state.open) openPanel(session);
  focusOn(`card/${id}`);
}

/**
 * @param {number} across Lanes to the right.
 * @param {number} down Cards down, and on into the next lane.
 */
function move(across, down) {
  const lanes = [...document.querySelectorAll(".cards:has(.card)")]
    .filter((list) => list.checkVisibility())
    // In a narrow window, the lanes are not in the order of the document.
    .map((list) => ({ list, box: list.getBoundingClientRect() }))
    .sort((a, b) => a.box.top - b.box.top || a.box.left - b.box.left)
    .map(({ list }) => [...list.children].map((card) => card.getAttribute("data-id")));
  const [id, all] = [current()?.id ?? null, lanes.flat()];
  const lane = lanes.findIndex((ids) => ids.includes(id));
  if (lane < 0) return goTo(sessionsIn("needs")[0]?.id ?? all[0]);
  if (down) return goTo(all[all.indexOf(id) + down]);
  const beside = lanes[lane + across] ?? [];
  goTo(beside[lanes[lane]?.indexOf(id) ?? 0] ?? beside.at(-1));
}

function openNextWaiting() {
  const waiting = sessionsIn("needs");
  const next = waiting[waiting.findIndex(({ id }) => id === state.open?.id) + 1] ?? waiting[0];
  if (next) openPanel(next);
}

/**
 * @param {Tab} tab
 * @param {string} [focus]
 */
function openTab(tab, focus) {
  const session = current();
  if (session) openPanel(session, tab);
  if (session && focus) focusOn(focus);
}

/** @type {Record<string, () => unknown>} */
const KEYS = {
  j: () => move(0, 1),
  k: () => move(0, -1),
  h: () => move(-1, 0),
  l: () => move(1, 0),
  a: openNextWaiting,
  n: openSpawn,
  d: () => update({ isDoneOpen: !state.isDoneOpen }),
  b: () => update({ view: state.view === "lanes" ? "backlog" : "lanes" }),
  i: () => openTab(state.tab === "diff" ? "terminal" : state.tab, "panel/message"),
  "/": () => byId("input", "query").select(),
  "?": showShortcuts,
  Escape: closePanel,
};

/** In the panel, arrows scroll. @type {Record<string, string>} */
const ARROWS = { ArrowDown: "j", ArrowUp: "k", ArrowLeft: "h", ArrowRight: "l" };

/** @param {KeyboardEvent} event */
function press(event) {
  const { key, target } = event;
  if (event.defaultPrevented || event.metaKey || event.altKey) return;
  if (!(target instanceof HTMLElement) || target.closest("#pane") || state.connection === "locked") return;
  if (document.querySelector("dialog[open], :popover-open")) return;
  // No letter leads into the terminal, where stray typing could answer an agent's question.
  if (event.ctrlKey) return void (key === "]" && openTab("terminal", "panel/terminal"));
  if (target.matches("input:not([type=checkbox]), textarea, select")) {
    if (target.id === "query" && (key === "Enter" || key === "ArrowDown")) {
      event.preventDefault();
      move(0, 1);
    } else if (key === "Escape") {
      target.blur();
      if (target.closest("#panel")) focusOn("panel");
    }
    return;
  }
  const shortcut = KEYS[(!target.closest("#panel") && ARROWS[key]) || key];
  const [tab, session] = [TABS[Number(key) - 1], current()];
  const action = Object.values(ACTIONS).find((action) => action.key === key);
  if (shortcut) shortcut();
  else if (tab) openTab(tab);
  else if (action && session && action.applies(session) && !event.repeat) action.run(session, true);
  else return;
  event.preventDefault();
}

export function startShortcuts() {
  document.addEventListener("keydown", press);
}
