// Dialogs, which wait for an answer, and toasts, which do not.

/** @import { Child } from "./types.js" */

import { problemOf } from "./api.js";
import { button, el, withAttrs, saveFocus, icon, byId } from "./dom.js";
import { problemView } from "./labels.js";

const TOAST_MS = 4000;
const MAX_TOASTS = 4;

/**
 * Gives the answers of the form in `body`, or null if the person declines.
 * @param {{title: string, body: Child[], yes?: string, risk?: "low" | "high" | "highest"}} question
 *   A high risk makes the button red. At the highest, a stray Enter also declines.
 * @returns {Promise<FormData | null>}
 */
export function ask({ title, body, yes, risk = "low" }) {
  const restoreFocus = saveFocus();
  const no = button("button", () => dialog.close(), yes ? "Cancel" : "Close");
  const agree = yes ? el("button", `button ${risk === "low" ? "primary" : "danger"}`, yes) : null;
  const form = el("form", "", el("h2", "", title), ...body, el("footer", "", no, agree));
  const dialog = withAttrs(el("dialog", "", form), { "aria-label": title });
  document.body.append(dialog);
  dialog.showModal();
  (form.querySelector("input") ?? (risk === "highest" ? no : agree) ?? no).focus();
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
 * A failure stays until it is dismissed.
 * @param {unknown} error
 */
export function showError(error) {
  withAttrs(toast("bad", problemView(problemOf(error))), { role: "alert" });
}
