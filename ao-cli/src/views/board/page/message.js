// The message box. Each session has its own draft, which also survives a reload.

/** @import { Session } from "./types.js" */

import { post } from "./api.js";
import { showError } from "./dialogs.js";
import { fill, byId } from "./dom.js";
import { state } from "./state.js";

/** @type {Record<string, string>} */
const DELIVERIES = {
  queued: "Queued",
  sending: "Typed, and not yet confirmed",
  delivered: "Typed into the agent",
  confirmed: "The agent has it",
  uncertain: "It may not have arrived, and is not sent again",
};

const form = byId("form", "message-form");
const box = byId("textarea", "message");
const submit = byId("button", "message-send");
const receipt = byId("p", "receipt");
let owner = "";

/** @param {string} id */
const draftKey = (id) => `ao-draft-${id}`;

/** @param {Session} session */
export function drawMessageBox({ id, isTerminated }) {
  form.hidden = isTerminated;
  if (owner === id) return;
  owner = id;
  box.value = sessionStorage.getItem(draftKey(id)) ?? "";
  box.placeholder = `Message ${id}`;
  fill(receipt, []);
}

async function send() {
  const [id, message] = [owner, box.value];
  if (message.trim() === "") return;
  submit.disabled = true;
  try {
    const { delivery, waitsFor } = await post(`/sessions/${id}/send`, { message });
    // What was typed while it was on its way stays.
    const draft = sessionStorage.getItem(draftKey(id)) ?? "";
    const rest = draft.startsWith(message) ? draft.slice(message.length) : draft;
    sessionStorage.setItem(draftKey(id), rest);
    if (state.open?.id === id) {
      box.value = rest;
      fill(receipt, [DELIVERIES[delivery] ?? delivery, waitsFor && `: it waits for ${waitsFor}`]);
    }
  } catch (error) {
    showError(error);
  }
  submit.disabled = false;
}

export function startMessageBox() {
  box.addEventListener("input", () => {
    fill(receipt, []);
    sessionStorage.setItem(draftKey(owner), box.value);
  });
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
