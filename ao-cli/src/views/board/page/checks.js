// The tab with the output of the session's last run in the landing queue.

/** @import { Session } from "./types.js" */

import { check } from "./actions.js";
import { button, byId, el, render, withAttrs } from "./dom.js";
import { checkPill } from "./labels.js";
import { loader } from "./loader.js";
import { state } from "./state.js";

const show = loader(byId("div", "check-log"), ({ output }) => [
  // eslint-disable-next-line no-control-regex
  output ? el("pre", "log", output.replace(/\x1b\[[\d;]*[A-Za-z]|\r/g, "")) : el("p", "nothing", "No check has printed anything."),
]);

/** @param {Session} session */
export function drawChecks(session) {
  const { checking, waiting, results } = state.queue;
  const message = [...checking, ...waiting, ...results].find(({ sessionId }) => sessionId === session.id)?.message;
  const canRun = !session.isTerminated && session.state !== "starting" && !["checking", "merged"].includes(session.status);
  render(byId("div", "check-heading"), [session.id, session.status, session.checkPassed, message, canRun], () => [
    checkPill(session),
    el("p", "", message),
    canRun && el("div", "actions", withAttrs(button("button", () => check(session), "Run the checks"), { "data-focus": "panel/check" })),
  ]);
  show(`/sessions/${session.id}/check-log`, [state.journalVersion, message]);
}
