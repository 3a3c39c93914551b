// Takes a person's keys and pastes to the open session's terminal, in order.

import { post } from "./api.js";
import { showError } from "./dialogs.js";
import { focusOn, byId } from "./dom.js";
import { bytesOf } from "./key_codes.js";
import { pollNow } from "./terminal.js";
import { state } from "./state.js";

/** A hidden field, because only a text field gets pastes and composed characters. */
const field = byId("textarea", "keys");
/** @type {{id: string, keys: string, paste: boolean}[]} */
const waiting = [];
let isSending = false;

/** @param {string} keys */
async function type(keys, paste = false) {
  const [id, last] = [state.open?.id, waiting.at(-1)];
  if (!id || !keys) return;
  if (last?.id === id && !last.paste && !paste) last.keys += keys;
  else waiting.push({ id, keys, paste });
  if (isSending) return;
  isSending = true;
  try {
    for (let next; (next = waiting.shift()); pollNow()) {
      await post(`/sessions/${next.id}/keys`, { keys: next.keys, paste: next.paste });
    }
  } catch (error) {
    // Drop the rest too: without the lost keys, they could do something else.
    waiting.length = 0;
    showError(error);
  }
  isSending = false;
}

function typeText() {
  type(field.value);
  field.value = "";
}

export function startTyping() {
  byId("div", "pane").addEventListener("click", () => {
    if (getSelection()?.isCollapsed) field.focus({ preventScroll: true });
  });
  field.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    const leaves = event.ctrlKey && !event.altKey && (event.key === "]" || event.code === "BracketRight");
    const bytes = leaves ? "" : bytesOf(event);
    if (bytes === null) return;
    event.preventDefault();
    if (leaves) focusOn("panel");
    type(bytes);
  });
  field.addEventListener("input", (event) => {
    if (!(event instanceof InputEvent && event.isComposing)) typeText();
  });
  field.addEventListener("compositionend", typeText);
  field.addEventListener("paste", (event) => {
    event.preventDefault();
    // An escape code in it could end the paste's brackets early, and make the rest a command.
    const text = event.clipboardData?.getData("text/plain").replaceAll("\x1b", "") ?? "";
    type(text.replace(/\r?\n/g, "\r"), true);
  });
}
