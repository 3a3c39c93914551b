// The panel's tabs that need no call: pull requests with their checks, and plain facts.

/** @import { Child, PullRequest, Session, Tone } from "./types.js" */

import { el, icon, link, render, byId } from "./dom.js";
import { state } from "./state.js";
import { compact, contextUse, counted, problemView, pill, sizeOf, spending } from "./labels.js";

/** @type {Record<string, [label: string, tone: Tone]>} */
const PULL_LABELS = {
  "state open": ["Open", "review"],
  "state draft": ["Draft", "quiet"],
  "state merged": ["Merged", "done"],
  "state closed": ["Closed", "quiet"],
  "checks none": ["None yet", "quiet"],
  "checks pending": ["Running", "busy"],
  "checks passed": ["Passed", "good"],
  "checks failed": ["Failed", "bad"],
  "checks unknown": ["Hidden from the token", "quiet"],
  "review none": ["None", "quiet"],
  "review pending": ["Asked for", "review"],
  "review changes_requested": ["Changes requested", "ask"],
  "review approved": ["Approved", "good"],
  "merge unknown": ["Not known yet", "quiet"],
  "merge clean": ["No conflicts", "good"],
  "merge blocked": ["Blocked", "ask"],
  "merge conflict": ["Conflict", "bad"],
};

/**
 * @param {string} what
 * @param {string} value
 */
function pullLabel(what, value) {
  return pill(...(PULL_LABELS[`${what} ${value}`] ?? [value, "quiet"]));
}

/**
 * Rows with no value are left out.
 * @param {string} classes
 * @param {[string, Child][]} rows
 */
function table(classes, rows) {
  const given = rows.filter(([, value]) => value);
  return el("dl", classes, ...given.map(([name, value]) => el("div", "", el("dt", "", name), el("dd", "", value))));
}

/** @param {PullRequest} pull */
function pullRequest(pull) {
  const isOpen = pull.state === "open";
  const name = el("h3", "", link(pull.url, `${pull.title} #${pull.number}`));
  const where = `${pull.repo.name}: ${pull.headBranch} → ${pull.baseBranch}, at ${pull.head.slice(0, 7)}`;
  return el(
    "article",
    "pull",
    el("div", "head", icon("pull"), name, pullLabel("state", isOpen && pull.isDraft ? "draft" : pull.state)),
    el("p", "facts", where),
    table("pull-facts", [
      ["Checks", pullLabel("checks", pull.checks)],
      ["Review", pullLabel("review", pull.review)],
      ["Merge", isOpen && pullLabel("merge", pull.mergeability)],
    ]),
  );
}

/** @param {Session} session */
export function drawPulls({ prs, projectId, branch }) {
  const unwatched = state.fleet?.projects.find(({ id }) => id === projectId)?.notWatched;
  render(byId("section", "view-pulls"), [prs, unwatched, branch], () => [
    unwatched && el("div", "remark quiet", problemView(unwatched)),
    prs.length === 0 && el("p", "nothing", `No pull request is known for ${branch}.`),
    ...prs.map(pullRequest),
  ]);
}

/** @param {Session} session */
export function drawDetails(session) {
  const { id, issue, portBase, isTerminated, usage } = session;
  const saved = session.teardown?.saved;
  const code = (/** @type {string} */ text) => el("code", "", text);
  render(byId("section", "view-details"), session, () => [
    table("fields", [
      ["Task", session.summary],
      ["Report", session.report],
      ["Changes", session.changes && session.changes.files > 0 && sizeOf(session.changes)],
      ["After", session.after.join(", ")],
      ["Issue", issue && link(issue.url, `${issue.title} #${issue.number}`)],
      ["Project", session.projectId],
      ["Agent", `${session.harness}, as ${session.kind}`],
      ["Runs", session.host === null ? session.sandboxed && "In a sandbox" : `On ${session.host}`],
      ["Model", usage?.model],
      ["Cost", usage && (usage.costUsd === null ? "Not reported" : spending(session))],
      ["Tokens", usage?.inputTokens ? `${compact(usage.inputTokens)} in, ${compact(usage.outputTokens ?? 0)} out` : null],
      ["Context", contextUse(session)],
      ["Status since", new Date(session.statusSince).toLocaleString()],
      ["Spawned", new Date(session.createdAt).toLocaleString()],
      ["Spawned by", session.spawnedBy],
      ["Branch", code(session.branch)],
      ["Base", code(`${session.base} at ${session.baseCommit.slice(0, 7)}`)],
      ["Worktree", isTerminated ? "Removed" : code(session.worktree)],
      ["Saved", saved && `${counted(saved.changedFiles, "changed file")} in ${saved.reference}`],
      ["Ports", !isTerminated && portBase > 0 && `${portBase} to ${portBase + 9}`],
      ["Listens on", session.links.length > 0 && el("span", "", ...session.links.flatMap((url) => [link(url, url), " "]))],
      ["Warnings", session.warnings.join("\n")],
      ["In a terminal", code(`ao ${session.state === "running" ? "attach" : "why"} ${id}`)],
    ]),
  ]);
}
