// The landing queue: what is being checked, what waits, and the latest results.

/** @import { QueueEntry, Tone } from "./types.js" */

import { post } from "./api.js";
import { showError } from "./dialogs.js";
import { button, byId, el, render, withAttrs } from "./dom.js";
import { age, pill } from "./labels.js";
import { openById } from "./panel.js";
import { isInProject, state } from "./state.js";

/**
 * @param {QueueEntry} entry
 * @param {[label: string, tone: Tone]} label
 * @param {boolean} isPending
 */
function row({ sessionId, displayName, message, at }, label, isPending) {
  const act = (/** @type {string} */ name, /** @type {() => unknown} */ run) =>
    withAttrs(button("button", run, name), { "data-focus": `queue/${sessionId}/${name}` });
  const cancel = () => post(`/sessions/${sessionId}/merge`, {}, "DELETE").catch(showError);
  return el(
    "li",
    "",
    pill(...label),
    el("strong", "", displayName ?? sessionId),
    withAttrs(el("span", "words", message), { title: message }),
    el("time", "", age(at)),
    el("div", "actions", isPending && act("Cancel", cancel), act("Log", () => openById(sessionId, "checks"))),
  );
}

/**
 * @param {QueueEntry} entry
 * @returns {[string, Tone]}
 */
function result({ error, goal }) {
  return error ? ["Failed", "bad"] : goal === "check" ? ["Passed", "good"] : ["Landed", "done"];
}

export function drawQueue() {
  const only = (/** @type {QueueEntry[]} */ entries) => entries.filter(({ sessionId }) => isInProject(sessionId));
  const [checking, waiting, results] = [only(state.queue.checking), only(state.queue.waiting), only(state.queue.results)];
  const all = [...checking, ...waiting, ...results];
  render(byId("ul", "queue"), [all, checking.length, state.project, all.map(({ at }) => age(at))], () => [
    all.length === 0 && el("li", "quiet", `Nothing has been in the queue${state.project && ` of ${state.project}`}.`),
    ...checking.map((entry) => row(entry, ["Checking", "busy"], true)),
    ...waiting.map((entry) => row(entry, ["Waiting", "quiet"], true)),
    ...results.map((entry) => row(entry, result(entry), false)),
  ]);
}
