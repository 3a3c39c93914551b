// The comments on the open session's diff: those that the daemon keeps, and those being written.

/** @import { Comment } from "./types.js" */

import { post } from "./api.js";
import { showError } from "./dialogs.js";
import { button, el, withAttrs } from "./dom.js";

/** Editors outlast every redraw, so that no typing is lost. @type {Map<string, {path: string, line: number, session: string, form: HTMLElement}>} */
const editors = new Map();

/**
 * @param {string} session
 * @param {string} path
 * @param {number} line
 * @param {() => unknown} onChange
 */
export function openEditor(session, path, line, onChange) {
  const key = `${session} ${line} ${encodeURIComponent(path)}`;
  if (!editors.has(key)) {
    const box = withAttrs(el("textarea"), { "aria-label": `Comment on line ${line}`, "data-focus": `panel/${key}` });
    const close = () => (editors.delete(key), onChange());
    const keep = withAttrs(el("button", "button primary", "Add comment"), { title: "Ctrl-Enter" });
    const form = el("form", "comment", box, el("div", "actions", button("button", close, "Cancel"), keep));
    box.required = true;
    box.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && keep.click());
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      keep.disabled = true;
      await post(`/sessions/${session}/comments`, { path, line, text: box.value }).then(close, showError);
      keep.disabled = false;
    });
    editors.set(key, { session, path, line, form });
  }
  onChange();
  editors.get(key)?.form.querySelector("textarea")?.focus();
}

/**
 * What goes under the lines of one file.
 * @param {string} session
 * @param {string} path
 * @param {Comment[]} comments
 * @returns {{key: string, line: number, make: () => HTMLElement}[]}
 */
export function notesOn(session, path, comments) {
  const kept = comments.filter((it) => it.path === path).map((it) => ({ key: `${it.number}`, line: it.line, make: () => keptComment(session, it) }));
  const open = [...editors].filter(([, it]) => it.session === session && it.path === path);
  return [...kept, ...open.map(([key, { line, form }]) => ({ key, line, make: () => form }))];
}

/**
 * @param {string} session
 * @param {Comment} comment
 * @param {string} [place]
 */
export function keptComment(session, { number, text }, place) {
  const remove = () => post(`/sessions/${session}/comments?number=${number}`, {}, "DELETE").catch(showError);
  const about = el("span", "", place ? `${place}, not sent yet` : "Not sent yet");
  return el("div", "comment", el("p", "", text), el("div", "actions", about, button("button", remove, "Remove")));
}
