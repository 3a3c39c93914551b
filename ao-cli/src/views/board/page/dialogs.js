// Dialogs, which wait for an answer, and toasts, which do not.

/** @import { Child } from "./types.js" */

import { problemOf } from "./api.js";
import { button, el, withAttrs, saveFocus, icon, byId } from "./dom.js";
import { problemView } from "./labels.js";
import { armLater } from "./stray_input.js";

const TOAST_MS = 4000;
const MAX_TOASTS = 4;

/**
 * Gives the answers of the form in `body`, or null if the person declines. A stray Enter declines.
 * @param {{title: string, body: Child[], yes?: string, isRisky?: boolean}} question
 * @returns {Promise<FormData | null>}
 */
export function ask({ title, body, yes, isRisky }) {
  const restoreFocus = saveFocus();
  const no = button("button", () => dialog.close(), yes ? "Cancel" : "Close");
  const agree = yes ? el("button", `button ${isRisky ? "danger" : "primary"}`, yes) : null;
  const form = el("form", "", el("h2", "", title), ...body, el("footer", "", no, agree));
  const dialog = withAttrs(el("dialog", "", form), { "aria-label": title });
  document.body.append(dialog);
  dialog.showModal();
  no.focus();
  if (agree) armLater(dialog, agree);
  return new Promise((resolve) => {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      resolve(new FormData(form));
      dialog.close();
    });
    dialog.addEventListener("close", () => {
      dialog.remove();
      restoreFocus();
      resolve(null);
    });
  });
}

/**
 * @param {string} classes
 * @param {Child} content
 */
function toast(classes, content) {
  const toasts = byId("div", "toasts");
  const close = button("button bare", () => shown.remove(), icon("close", "Dismiss"));
  const shown = el("div", `toast ${classes}`, content, close);
  toasts.append(shown);
  if (toasts.children.length > MAX_TOASTS) toasts.firstElementChild?.remove();
  return shown;
}

/** @param {string} message */
export function showSuccess(message) {
  const shown = toast("good", el("p", "", message));
  setTimeout(() => shown.remove(), TOAST_MS);
}

/**
 * It stays until it is dismissed or used.
 * @param {string} message
 * @param {() => unknown} undo
 */
export function showUndoable(message, undo) {
  const action = button("button", () => (shown.remove(), undo()), "Undo");
  const shown = toast("good", el("div", "undoable", el("p", "", message), el("div", "actions", action)));
}

/**
 * A failure stays until it is dismissed.
 * @param {unknown} error
 */
export function showError(error) {
  withAttrs(toast("bad", problemView(problemOf(error))), { role: "alert" });
}
