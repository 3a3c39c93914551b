// The warnings above the lanes. No filter hides them.

/** @import { Child, Fleet, Tone } from "./types.js" */

import { post } from "./api.js";
import { runBulk } from "./bulk.js";
import { ask, showError } from "./dialogs.js";
import { button, el, withAttrs, icon, render, byId } from "./dom.js";
import { state, watch } from "./state.js";
import { counted, isStuck, withCode } from "./labels.js";

/** @typedef {{tone: Tone, what: string, more: string, fix?: [string, () => unknown]}} Banner */

/** @type {Banner} */
const LOST = {
  tone: "bad",
  what: "The connection to the daemon is lost.",
  more: "What you see may be out of date. Unless the daemon is restarting, run `ao board` for a new page.",
};

/** @type {Record<string, string>} */
const CALLERS = { api: "API clients", automatic: "automatic endings" };

/** @param {string} id */
async function resetBreaker(id) {
  const body = [el("p", "", "Whatever was refused can then end sessions again.")];
  if (await ask({ title: `Reset the breaker of ${id}?`, body, yes: "Reset" })) post(`/projects/${id}/reset-breaker`).catch(showError);
}

/**
 * @param {Fleet} fleet
 * @returns {Generator<Banner>}
 */
function* faults({ sessions, projects, health }) {
  for (const problem of [health.storeProblem, health.runtimeProblem, ...health.leftovers]) {
    if (problem) yield { tone: "bad", what: problem.message, more: problem.hint ?? "" };
  }
  for (const { message, hint } of health.settingsProblems) {
    yield { tone: "bad", what: "Spawns fail, and nothing ends by itself, until the settings are mended.", more: hint ? `${message}; ${hint}` : message };
  }
  if (health.damagedLines.length > 0) {
    const what = `The journal is damaged in ${counted(health.damagedLines.length, "line")}.`;
    yield { tone: "bad", what, more: "Nothing ends by itself until you have run `ao doctor`." };
  }
  for (const { id, path, openBreakers, isMissing } of projects) {
    if (isMissing) yield { tone: "ask", what: `The repo of ${id} has gone.`, more: `It was at ${path}.` };
    if (openBreakers.length === 0) continue;
    const who = openBreakers.map((breaker) => CALLERS[breaker] ?? breaker).join(" and ");
    yield {
      tone: "bad",
      what: `The breaker of ${id} is open.`,
      more: `Too many sessions were ended in a short time, so ${who} are refused.`,
      fix: ["Reset breaker", () => resetBreaker(id)],
    };
  }
  const stuck = sessions.filter(isStuck);
  if (stuck.length > 0) {
    yield {
      tone: "bad",
      what: `The teardown of ${stuck.map(({ id }) => id).join(", ")} is stuck.`,
      more: stuck[0]?.problem?.message ?? "",
      fix: ["Try again…", () => runBulk("cleanup", "")],
    };
  }
  const stopped = sessions.filter(({ state, status, cause }) => state === "stopped" && status !== "asleep" && cause.kind !== "budget_reached").length;
  if (stopped > 0) {
    yield {
      tone: "ask",
      what: `${counted(stopped, "session")} ${stopped === 1 ? "is" : "are"} stopped.`,
      more: "No work is lost, but none is done until a restore.",
      fix: ["Restore…", () => runBulk("restore", "")],
    };
  }
}

/**
 * @param {Banner} banner
 * @returns {Child}
 */
function drawn({ tone, what, more, fix }) {
  const words = el("p", "", el("strong", "", what), " ", ...withCode(more));
  const action = fix && withAttrs(button("button", fix[1], fix[0]), { "data-focus": fix[0] });
  return el("div", `banner ${tone}`, icon("alert"), words, action);
}

export function startBanners() {
  watch(() => {
    const found = state.fleet ? [...faults(state.fleet)] : [];
    const banners = state.connection === "lost" ? [LOST] : found;
    render(byId("div", "banners"), banners, () => banners.map(drawn));
  });
}
