// The open session's terminal: the real one while its agent runs, and else what was saved of it.
// It keeps the focus through every change, so that typing never reaches the page's shortcuts.

/** @import { Session } from "./types.js" */

import { problemOf, read } from "./api.js";
import { byId, focusOn, render, visible } from "./dom.js";
import { state, watch } from "./state.js";
import { connect } from "./terminal_socket.js";
import { FitAddon } from "./vendor/addon-fit.js";
import { Unicode11Addon } from "./vendor/addon-unicode11.js";
import { WebLinksAddon } from "./vendor/addon-web-links.js";
import { Terminal } from "./vendor/xterm.js";

const SAVED_LINES = 5000;
/** It is dark in both themes, because agents choose their colours for that. */
const THEME = {
  background: "#0b0d12", foreground: "#d7dbe4", cursor: "#d7dbe4", selectionBackground: "#8d93ff55",
  black: "#2b303b", red: "#f27983", green: "#7fd496", yellow: "#e9c46a",
  blue: "#74aef6", magenta: "#c79bf2", cyan: "#62cfd8", white: "#c8cdd8",
  brightBlack: "#7b8496", brightRed: "#ff9aa2", brightGreen: "#a0e8b2", brightYellow: "#f7dc94",
  brightBlue: "#9bc7ff", brightMagenta: "#dcbaff", brightCyan: "#8ee5ec", brightWhite: "#ffffff",
};

const pane = byId("div", "pane");
const fit = new FitAddon();
const terminal = new Terminal({
  allowProposedApi: true,
  fontFamily: getComputedStyle(document.body).getPropertyValue("--mono"),
  lineHeight: 1.1,
  macOptionClickForcesSelection: true,
  scrollback: SAVED_LINES,
  theme: THEME,
});

/** The session, and the state that it was in, when it was last shown. */
let showing = "";
let close = () => {};

/** @param {string} text */
function caption(text) {
  render(byId("span", "pane-caption"), text, () => [text]);
}

/** @param {Session} session */
async function showSaved({ id, state: sessionState }) {
  let isWanted = true;
  close = () => (isWanted = false);
  try {
    const { output } = await read(`/sessions/${id}/output?lines=${SAVED_LINES}`);
    if (!isWanted) return;
    terminal.write(`\x1bc\x1b[?25l${visible(output).replaceAll("\n", "\r\n")}`);
    caption(sessionState === "starting" ? "Its agent has not started" : output ? "Its last output" : "No output was saved");
  } catch (error) {
    if (isWanted) caption(problemOf(error).message);
  }
}

function draw() {
  const session = state.tab === "terminal" && state.connection === "connected" ? state.open : null;
  const wanted = session ? `${session.id} ${session.state} ${session.changedAt}` : "";
  if (wanted === showing) return;
  showing = wanted;
  close();
  pane.classList.remove("live");
  caption(session ? "Connecting…" : "Not connected");
  if (!session) return;
  if (!terminal.element) {
    terminal.open(pane);
    terminal.textarea?.setAttribute("data-focus", "panel/terminal");
  }
  if (pane.dataset.session !== session.id) terminal.write("\x1bc");
  pane.dataset.session = session.id;
  fitToPane();
  if (session.state !== "running") return void showSaved(session);
  close = connect(session.id, terminal, (problem) => {
    pane.classList.toggle("live", problem === null);
    caption(problem ?? "");
  });
}

function fitToPane() {
  if (!pane.checkVisibility()) return;
  terminal.options.fontSize = pane.clientWidth < 640 ? 11 : 13;
  fit.fit();
}

/**
 * Says whether the key is the terminal's.
 * @param {KeyboardEvent} event
 */
function takesKey(event) {
  const { ctrlKey, shiftKey, altKey, type } = event;
  const key = `${ctrlKey && !altKey ? "Ctrl-" : ""}${event.key.toLowerCase()}`;
  // The browser pastes and copies.
  if (key === "Ctrl-v" || (key === "Ctrl-c" && terminal.hasSelection())) return false;
  const leaves = key === "Ctrl-]" || key === "Ctrl-q";
  if (!leaves && !(key === "enter" && shiftKey)) return true;
  event.preventDefault();
  if (type === "keydown" && leaves) focusOn("panel");
  // Agents take Alt-Enter as a new line in their prompt.
  else if (type === "keydown") terminal.input("\x1b\r");
  return false;
}

/**
 * tmux, or the agent, has copied something. Nothing may ask what the clipboard holds.
 * @param {string} data
 */
function copy(data) {
  const text = data.slice(data.indexOf(";") + 1);
  if (/^[A-Za-z\d+/]+={0,2}$/.test(text) && document.activeElement === terminal.textarea) {
    const bytes = Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
    navigator.clipboard.writeText(new TextDecoder().decode(bytes)).catch(() => caption("The browser refused to copy"));
  }
  return true;
}

/** @param {ClipboardEvent} event */
function paste(event) {
  event.preventDefault();
  event.stopPropagation();
  // An escape code in it could end the paste's brackets early, and make the rest a command.
  terminal.paste(event.clipboardData?.getData("text/plain").replaceAll("\x1b", "") ?? "");
}

export function startTerminal() {
  terminal.loadAddon(fit);
  terminal.loadAddon(new Unicode11Addon());
  terminal.unicode.activeVersion = "11";
  terminal.loadAddon(new WebLinksAddon((_, url) => open(url, "_blank", "noreferrer")));
  terminal.attachCustomKeyEventHandler(takesKey);
  terminal.parser.registerOscHandler(52, copy);
  pane.addEventListener("paste", paste, true);
  new ResizeObserver(fitToPane).observe(pane);
  watch(draw);
}
