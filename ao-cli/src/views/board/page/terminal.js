// The open session's terminal: tmux's own screen while there is one, and else what was saved of it.

/** @import { Run } from "./ansi.js" */
/** @import { Screen, Session } from "./types.js" */

import { problemOf, read } from "./api.js";
import { arrange, el, render, byId } from "./dom.js";
import { runsOf } from "./ansi.js";
import { state } from "./state.js";

/** tmux announces no output, so the screen is read often while it changes, and then less so. */
const SOONEST_MS = 80;
const LATEST_MS = 1000;
const SAVED_LINES = 2000;

/** What a monospace font may not have, or may draw at another width than a terminal does. */
const IRREGULAR = /([^ -\u024f\u2500-\u259f]+)/u;
const WIDE =
  /\p{Emoji_Presentation}|[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/u;
const graphemes = new Intl.Segmenter();

const pane = byId("div", "pane");
const rows = byId("div", "rows");
const cursor = byId("div", "cursor");

/** The session, and the state that it was in, when its screen was last asked for. */
let showing = "";
let shown = "";
let delay = SOONEST_MS;
/** The widest that this session's text has been. It never shrinks, or the type would keep changing size. */
let columns = 0;
let timer = 0;
let isReading = false;

/** @param {string} text */
function cells(text) {
  return text.split(IRREGULAR).flatMap((piece, index) => {
    if (index % 2 === 0) return el("span", "", piece);
    const signs = [...graphemes.segment(piece)].map(({ segment }) => segment);
    return signs.map((sign) => el("span", WIDE.test(sign) ? "cell wide" : "cell", sign));
  });
}

/** @param {Run} run */
function span({ text, look: { color, background, marks } }) {
  const element = el("span", marks.join(" "), ...(IRREGULAR.test(text) ? cells(text) : [text]));
  const isInverse = marks.includes("inverse");
  element.style.color = (isInverse ? background : color) ?? "";
  element.style.backgroundColor = (isInverse ? color : background) ?? "";
  return element;
}

/**
 * @param {string} text
 * @param {string} caption
 * @param {Screen} [screen]
 */
function show(text, caption, screen) {
  const wasAtEnd = pane.scrollTop + pane.clientHeight >= pane.scrollHeight - 4;
  const lines = runsOf(text.trimEnd());
  while (lines.length <= (screen?.cursor?.[1] ?? 0)) lines.push([]);
  const elements = lines.map((runs, index) => {
    const row = rows.children[index] ?? el("div");
    render(row, runs, () => runs.map(span));
    return row;
  });
  arrange(rows, elements);
  const [x, y] = screen?.cursor ?? [0, 0];
  const widths = lines.map((runs) => runs.reduce((sum, run) => sum + run.text.length, 0));
  columns = Math.min(Math.max(columns, x + 1, ...widths), screen?.columns ?? Infinity);
  pane.style.setProperty("--columns", `${columns}`);
  pane.style.setProperty("--x", `${x}`);
  pane.style.setProperty("--y", `${y}`);
  cursor.hidden = !screen?.cursor;
  render(byId("span", "pane-caption"), caption, () => [caption]);
  if (wasAtEnd) pane.scrollTop = pane.scrollHeight;
}

/**
 * @param {Session} session
 * @returns {Promise<Parameters<typeof show>>}
 */
async function readScreen({ id, state: sessionState }) {
  try {
    /** @type {{screen: Screen | null}} */
    const { screen } = sessionState === "running" ? await read(`/sessions/${id}/screen`) : { screen: null };
    if (screen) return [screen.text, `${screen.columns} × ${screen.rows}`, screen];
    const { output } = await read(`/sessions/${id}/output?lines=${SAVED_LINES}`);
    return [output, sessionState === "starting" ? "Starting" : output ? "Its last output" : "No output was saved"];
  } catch (error) {
    return ["", problemOf(error).message];
  }
}

/** @param {Session} session */
const keyOf = ({ id, state, changedAt }) => `${id} ${state} ${changedAt}`;

async function poll() {
  clearTimeout(timer);
  const session = state.open;
  if (isReading) return;
  if (!session || state.tab !== "terminal" || document.hidden || state.connection !== "connected") {
    showing = "";
    return;
  }
  isReading = true;
  const snapshot = await readScreen(session);
  isReading = false;
  if (state.open && keyOf(state.open) !== keyOf(session)) return poll();
  const now = JSON.stringify(snapshot);
  delay = now === shown ? Math.min(delay * 1.4, LATEST_MS) : SOONEST_MS;
  if (now !== shown) show(...snapshot);
  shown = now;
  if (session.state === "running" || session.state === "starting") timer = setTimeout(poll, delay);
  else showing = keyOf(session);
}

/** Looks at once, because something was typed. */
export function pollNow() {
  delay = SOONEST_MS / 2;
  poll();
}

/** @param {Session} session */
export function drawPane(session) {
  if (pane.dataset.id !== session.id) {
    pane.dataset.id = session.id;
    showing = shown = "";
    columns = 0;
    show("", "");
  }
  byId("textarea", "keys").disabled = session.state !== "running";
  if (showing === keyOf(session)) return;
  showing = keyOf(session);
  pollNow();
}
