// The message box. Each session has its own draft, which also survives a reload.

/** @import { Session } from "./types.js" */

import { post } from "./api.js";
import { showError } from "./dialogs.js";
import { byId } from "./dom.js";
import { lastSent } from "./receipt.js";
import { state, update } from "./state.js";

const form = byId("form", "message-form");
const box = byId("textarea", "message");
const submit = byId("button", "message-send");
let owner = "";

/** @param {string} id */
const draftKey = (id) => `ao-draft-${id}`;

/** @param {Session} session */
export function drawMessageBox({ id, isTerminated }) {
  // A box that went from under a person's fingers would leave their typing to the shortcuts.
  form.hidden = (isTerminated || state.tab === "diff") && document.activeElement !== box;
  if (owner === id) return;
  owner = id;
  box.value = sessionStorage.getItem(draftKey(id)) ?? "";
  box.placeholder = `Message ${id}`;
}

async function send() {
  const [id, message] = [owner, box.value];
  if (message.trim() === "") return;
  submit.disabled = true;
  try {
    lastSent.set(id, await post(`/sessions/${id}/send`, { message }));
    // What was typed while it was on its way stays.
    const draft = sessionStorage.getItem(draftKey(id)) ?? "";
    const rest = draft.startsWith(message) ? draft.slice(message.length) : draft;
    sessionStorage.setItem(draftKey(id), rest);
    if (owner === id) box.value = rest;
    update({});
  } catch (error) {
    showError(error);
  }
  submit.disabled = false;
}

export function startMessageBox() {
  box.addEventListener("input", () => sessionStorage.setItem(draftKey(owner), box.value));
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit.click();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send();
  });
}
