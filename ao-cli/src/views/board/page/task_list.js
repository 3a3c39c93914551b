// The tasks of the form for new sessions, when there are several.

import { button, byId, el, icon, withAttrs } from "./dom.js";

/** @typedef {{element: HTMLElement, prompt: HTMLTextAreaElement, name: HTMLInputElement, after: HTMLInputElement}} Row */

const list = byId("ol", "spawn-tasks");
const single = byId("textarea", "spawn-prompt");
/** @type {Row[]} */
let rows = [];

function add(text = "") {
  const prompt = withAttrs(el("textarea"), { rows: "2", required: "", "aria-label": "Task", placeholder: "What should the agent do?" });
  const name = withAttrs(el("input"), { required: "", "aria-label": "Its name", placeholder: "Name" });
  const after = withAttrs(el("input"), { "aria-label": "After", placeholder: "After: name, name" });
  const remove = button("button bare", () => show(rows.filter((other) => other !== row)), icon("close", "Remove the task"));
  const row = { element: el("li", "", prompt, name, after, remove), prompt, name, after };
  prompt.value = text;
  list.append(row.element);
  rows.push(row);
  return row;
}

/** @param {Row[]} kept */
function show(kept) {
  if (kept.length === 1) single.value = kept.pop()?.prompt.value ?? "";
  for (const row of rows) if (!kept.includes(row)) row.element.remove();
  rows = kept;
  for (const field of document.querySelectorAll("#spawn [data-single]")) field.toggleAttribute("disabled", rows.length > 0);
}

/** The tasks as a task file, or null if the form has a single one. */
export function taskFile() {
  // A string of JSON is one of TOML too, but for this character.
  const value = (/** @type {string | string[]} */ it) => JSON.stringify(it).replaceAll("\x7f", "\\u007f");
  const tasks = rows.map(({ name, prompt, after }) => {
    const names = after.value.split(",").map((it) => it.trim()).filter(Boolean);
    return `{ name = ${value(name.value.trim())}, prompt = ${value(prompt.value)}, after = ${value(names)} },`;
  });
  // Each task is on the line of its number, which an error names.
  return rows.length > 0 ? { name: "task", text: `task = [${tasks.join("\n")}]` } : null;
}

export function clearTasks() {
  show([]);
}

export function startTaskList() {
  byId("button", "spawn-add").addEventListener("click", () => {
    if (rows.length === 0) add(single.value);
    add().prompt.focus();
    show(rows);
  });
}
