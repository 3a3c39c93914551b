// Questions that wait for an answer, and news that does not.

/** @import { Child } from "./types.js" */

import { problemOf } from "./api.js";
import { button, el, having, holdFocus, icon, part } from "./dom.js";
import { explained } from "./words.js";

const NEWS_MS = 4000;
const MOST_NEWS = 4;

/**
 * Gives the answers of the form in `body`, or null if the person declines.
 * @param {{title: string, body: Child[], yes?: string, isGrave?: boolean, isWary?: boolean}} question
 *   With `isWary`, a stray Enter declines.
 * @returns {Promise<FormData | null>}
 */
export function ask({ title, body, yes, isGrave = false, isWary = false }) {
  const restoreFocus = holdFocus();
  const no = button("button", () => dialog.close(), yes ? "Cancel" : "Close");
  const agree = yes ? el("button", `button ${isGrave ? "grave" : "primary"}`, yes) : null;
  const form = el("form", "", el("h2", "", title), ...body, el("footer", "", no, agree));
  const dialog = having(el("dialog", "", form), { "aria-label": title });
  document.body.append(dialog);
  dialog.showModal();
  (form.querySelector("input") ?? (isWary ? no : agree) ?? no).focus();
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
  const toasts = part("div", "toasts");
  const close = button("button bare", () => shown.remove(), icon("close", "Dismiss"));
  const shown = el("div", `toast ${classes}`, content, close);
  toasts.append(shown);
  if (toasts.children.length > MOST_NEWS) toasts.firstElementChild?.remove();
  return shown;
}

/** @param {string} news */
export function tell(news) {
  const shown = toast("good", el("p", "", news));
  setTimeout(() => shown.remove(), NEWS_MS);
}

/**
 * A failure stays until it is dismissed.
 * @param {unknown} error
 */
export function complain(error) {
  having(toast("bad", explained(problemOf(error))), { role: "alert" });
}
