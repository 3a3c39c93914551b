// The WebSocket to a running session's terminal. It opens again whenever it closes.

/** @import { Terminal } from "./vendor/xterm.js" */

import { token } from "./api.js";

const RETRY_MS = 1000;
/** Under the daemon's limit on one message. */
const CHUNK = 16 * 1024;
/** The daemon is told what has been drawn once this much has. */
const REPORT_EVERY = 32 * 1024;

/**
 * Shows the session in `terminal` until it is closed. Keys that are pressed while it is not
 * connected are dropped, since the screen may have changed before they could arrive.
 * @param {string} id
 * @param {Terminal} terminal
 * @param {(problem: string | null) => void} onChange It gets null once the screen is live.
 */
export function connect(id, terminal, onChange) {
  /** @type {WebSocket} */
  let socket;
  let [isLive, timer] = [false, 0];
  const size = () => ({ columns: terminal.cols, rows: terminal.rows });
  const resize = () => isLive && socket.send(JSON.stringify({ resize: size() }));
  /** @param {Uint8Array} bytes */
  const send = (bytes) => {
    for (let at = 0; isLive && at < bytes.length; at += CHUNK) socket.send(bytes.slice(at, at + CHUNK));
  };

  function open() {
    const address = `ws://${location.host}/terminal/${id}?columns=${terminal.cols}&rows=${terminal.rows}`;
    const own = (socket = new WebSocket(address, ["ao", `token.${token()}`]));
    let [problem, drawn] = ["Reconnecting…", 0];
    own.binaryType = "arraybuffer";
    own.onmessage = ({ data }) => {
      if (typeof data === "string") return void (problem = JSON.parse(data).message);
      if (!isLive) {
        isLive = true;
        terminal.write("\x1bc");
        resize();
        onChange(null);
      }
      terminal.write(new Uint8Array(data), () => {
        drawn += data.byteLength;
        if (drawn < REPORT_EVERY || own.readyState !== WebSocket.OPEN) return;
        own.send(JSON.stringify({ drawn }));
        drawn = 0;
      });
    };
    own.onclose = () => {
      isLive = false;
      onChange(problem);
      timer = setTimeout(open, RETRY_MS);
    };
  }

  const listeners = [
    terminal.onData((text) => send(new TextEncoder().encode(text))),
    terminal.onBinary((text) => send(Uint8Array.from(text, (char) => char.charCodeAt(0)))),
    terminal.onResize(resize),
  ];
  open();
  return () => {
    clearTimeout(timer);
    for (const listener of listeners) listener.dispose();
    socket.onmessage = socket.onclose = null;
    socket.close();
  };
}
