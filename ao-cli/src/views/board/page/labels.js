// The label, colour and lane of each status, and other small pieces of text.

/** @import { ChangeSize, Lane, Problem, Session, Tone } from "./types.js" */

import { el, withAttrs } from "./dom.js";
import { state } from "./state.js";

/** @type {Record<string, [label: string, tone: Tone, lane: Lane]>} */
const STATUSES = {
  queued: ["Queued", "quiet", "working"],
  waiting: ["Waiting", "quiet", "working"],
  blocked: ["Blocked", "ask", "needs"],
  ready: ["Ready", "good", "ready"],
  starting: ["Starting", "busy", "working"],
  running: ["Running", "busy", "working"],
  working: ["Working", "busy", "working"],
  idle: ["Idle", "quiet", "working"],
  rate_limited: ["At its limit", "ask", "working"],
  asleep: ["Asleep", "quiet", "working"],
  unknown: ["Unknown", "quiet", "working"],
  terminating: ["Terminating", "quiet", "working"],
  needs_input: ["Needs input", "ask", "needs"],
  failed: ["Failed", "bad", "needs"],
  exited: ["Exited", "bad", "needs"],
  stopped: ["Stopped", "ask", "needs"],
  check_failed: ["Check failed", "bad", "needs"],
  ci_failed: ["Checks failed", "bad", "needs"],
  merge_conflict: ["Conflict", "bad", "needs"],
  changes_requested: ["Changes requested", "ask", "needs"],
  draft: ["Draft", "quiet", "review"],
  pr_open: ["Open", "review", "review"],
  review_pending: ["Awaits review", "review", "review"],
  approved: ["Approved", "good", "review"],
  checking: ["Checking", "busy", "ready"],
  mergeable: ["Ready to merge", "good", "ready"],
  merged: ["Done", "done", "done"],
  terminated: ["Terminated", "quiet", "done"],
};

/** @param {Session} session */
export function appearance(session) {
  const [label, tone, lane] = STATUSES[session.status] ?? [session.status, "quiet", "working"];
  /** @type {{label: string, tone: Tone, lane: Lane}} */
  const usual = { label, tone, lane };
  if (teardownProblem(session)) return { ...usual, label: `${label}, with a fault`, tone: /** @type {Tone} */ ("bad") };
  if (session.status === "asleep" && session.finishedAt && !session.needsPerson) return { ...usual, lane: /** @type {Lane} */ ("ready") };
  // Work that has landed may still have an agent that asks something, or a teardown that is stuck.
  const isHidden = lane === "done" && !session.isTerminated && (session.problem !== null || (session.needsPerson && !session.isIdle));
  if (!isHidden && (lane !== "working" || !session.needsPerson)) return usual;
  /** @type {typeof usual} */
  const waiting = isStuck(session)
    ? { label: "Stuck", tone: "bad", lane: "needs" }
    : { label: isHidden ? "Done, needs you" : session.status === "idle" ? "Finished" : label, tone: "ask", lane: "needs" };
  return waiting;
}

/**
 * The teardown commands that failed, if any did.
 * @param {Session} session
 * @returns {Problem | null}
 */
export function teardownProblem({ id, teardown }) {
  const failed = (teardown?.commands ?? []).filter(({ failure }) => failure !== null);
  if (failed.length === 0) return null;
  return {
    code: "TEARDOWN_COMMAND_FAILED",
    message: `${id} is terminated, but ${counted(failed.length, "teardown command")} failed`,
    detail: failed.map(({ command, failure }) => `${command}: ${failure}`).join("\n"),
    hint: "Its work is saved. What the command should have removed may still be there.",
  };
}

/** @param {Session} session */
export function isStuck(session) {
  return session.state === "terminating" && session.problem !== null;
}

/**
 * @param {string} label
 * @param {Tone} tone
 */
export function pill(label, tone) {
  return el("span", `pill ${tone}`, label);
}

/** @param {Session} session */
export function statusPill(session) {
  const { label, tone } = appearance(session);
  return state.connection === "lost" && !session.isTerminated ? pill(`Last seen: ${label}`, "quiet") : pill(label, tone);
}

/** @param {Session} session */
export function statusAge({ statusSince }) {
  const title = `It has had this status since ${new Date(statusSince).toLocaleString()}`;
  return withAttrs(el("time", "", age(statusSince)), { datetime: statusSince, title });
}

/** @param {Session} session */
export function title(session) {
  return session.displayName ?? (session.summary || session.id);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Its cost, or else its tokens.
 * @param {Session} session
 */
export function spending({ usage }) {
  if (!usage) return null;
  if (usage.costUsd === null) return `${compact((usage.inputTokens ?? 0) + (usage.outputTokens ?? 0))} tokens`;
  return `$${usage.costUsd.toFixed(usage.costUsd < 0.01 ? 4 : 2)}${usage.hasUnpricedTokens ? "+" : ""}`;
}

/** @param {Session} session */
export function contextUse({ usage }) {
  if (!usage?.contextTokens) return null;
  return usage.contextWindow ? `${Math.floor((100 * usage.contextTokens) / usage.contextWindow)}%` : compact(usage.contextTokens);
}

/** @param {number} count */
export function compact(count) {
  return count.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
}

/**
 * Its note, with the time at which it goes on by itself.
 * @param {Session} session
 */
export function noteOf({ note, resetsAt, retriesAt }) {
  const at = resetsAt ?? retriesAt;
  const time = at && new Date(at).toLocaleString([], { weekday: "short", hour: "numeric", minute: "2-digit" });
  return time ? `${note}; ${resetsAt ? "resets" : "goes on"} ${time}` : note;
}

/** @param {ChangeSize} size */
export function sizeOf({ files, added, removed }) {
  return `${counted(files, "file")}, +${added} −${removed}`;
}

/** @param {{added: number, removed: number}} counts */
export function lineCounts({ added, removed }) {
  return el("span", "line-counts", el("span", "good", `+${added}`), el("span", "bad", `−${removed}`));
}

/**
 * Whether the checks have passed on its head.
 * @param {Session} session
 */
export function checkPill({ status, checkPassed }) {
  if (status === "checking") return pill("Checking", "busy");
  return checkPassed === null ? pill("Not checked", "quiet") : checkPassed ? pill("Passed", "good") : pill("Failed", "bad");
}

/** @param {string} time */
export function age(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1440)}d`;
}

/**
 * Words in which backticks mark commands.
 * @param {string} text
 */
export function withCode(text) {
  return text.split("`").map((piece, index) => (index % 2 ? el("code", "", piece) : piece));
}

/**
 * What happened, the lines that go with it, and what to do.
 * @param {Problem} problem
 */
export function problemView({ message, detail, hint }) {
  return el(
    "div",
    "problem",
    el("strong", "", ...withCode(message)),
    detail && el("pre", "", detail),
    hint && el("p", "", ...withCode(hint)),
  );
}
