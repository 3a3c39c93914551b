// The tab in which a person reviews a session's work. A file that has not changed is never drawn again.

/** @import { Comment, Diff, Problem, Session } from "./types.js" */

import { post, problemOf, read } from "./api.js";
import { showError, showSuccess } from "./dialogs.js";
import { keptComment } from "./diff_comments.js";
import { FileView } from "./diff_file.js";
import { patchesOf } from "./diff_text.js";
import { arrange, button, byId, el, icon, render, saveFocus, visible, withAttrs } from "./dom.js";
import { counted, lineCounts, problemView } from "./labels.js";
import { follower } from "./loader.js";
import { lastSent } from "./receipt.js";
import { state, update } from "./state.js";

const READ_EVERY_MS = 5000;
const READ_LIMIT_MS = 120_000;

const onlyNew = byId("input", "diff-new");
const words = byId("textarea", "review-text");
const send = byId("button", "review-send");
const preface = el("div", "preface");

/** @type {{route: string, id: string, diff?: Diff, comments: Comment[], problem?: Problem}} */
let shown = { route: "", id: "", comments: [] };
/** By path. @type {Map<string, FileView>} */
let views = new Map();
let [timer, reviews] = [0, 0];

const draftKey = () => `ao-review-${shown.id}`;

function drawFiles() {
  const { id, diff, comments } = shown;
  const [patches, before] = [patchesOf(diff?.diff ?? ""), views];
  views = new Map();
  for (const [index, change] of (diff?.files ?? []).entries()) {
    // A file that has become a link has two parts.
    const key = views.has(change.path) ? `${change.path}\0` : change.path;
    const view = before.get(key) ?? new FileView(id, change, draw);
    views.set(key, view);
    before.delete(key);
    view.show(change, patches[index] ?? "", comments);
  }
  for (const gone of before.values()) gone.forget();
  arrange(byId("div", "diff-files"), [preface, ...[...views.values()].map(({ element }) => element)]);
}

function drawPreface() {
  const { id, diff, comments, problem } = shown;
  const apart = comments.filter(({ path }) => diff && !views.has(path));
  const nothing = !diff ? "Reading…" : onlyNew.checked ? "Nothing is new since your last review." : "Nothing has changed since its base.";
  render(preface, [problem, diff?.problem, views.size === 0 && nothing, apart], () => [
    problem && el("div", "remark bad", problemView(problem)),
    diff?.problem && el("p", "remark ask", `Uncommitted work may be missing: ${diff.problem.message}.`),
    views.size === 0 && !problem && !diff?.problem && el("p", "nothing", nothing),
    ...apart.map((comment) => keptComment(id, comment, `${comment.path}:${comment.line}`)),
  ]);
}

/** @param {FileView} view */
function listed({ change, change: { path }, isViewed, element }) {
  const cut = path.lastIndexOf("/") + 1;
  const name = el("span", "name", path.slice(cut), el("small", "", path.slice(0, cut)));
  const mark = isViewed ? icon("passed", "viewed") : lineCounts(change);
  const jump = button(isViewed ? "viewed" : "", () => (views.get(path)?.reveal(), element.scrollIntoView()), name, mark);
  return el("li", "", withAttrs(jump, { title: visible(path), "data-focus": `panel/file ${encodeURIComponent(path)}` }));
}

function draw() {
  const restoreFocus = saveFocus();
  drawFiles();
  drawPreface();
  const all = [...views.values()];
  const facts = [shown.route, all.map(({ change, isViewed }) => [change, isViewed])];
  const sum = (/** @type {"added" | "removed"} */ kind) => all.reduce((total, { change }) => total + change[kind], 0);
  render(byId("ul", "diff-list"), facts, () => all.map(listed));
  render(byId("p", "diff-total"), facts, () => all.length === 0 ? [] : [
    `${counted(all.length, "file")}, ${all.filter(({ isViewed }) => isViewed).length} viewed`,
    lineCounts({ added: sum("added"), removed: sum("removed") }),
    el("span", "hint", "Click a line's number to comment"),
  ]);
  drawSendButton();
  restoreFocus();
}

function drawSendButton() {
  const count = shown.comments.length;
  const label = count > 0 ? `Send ${counted(count, "comment")}` : words.value.trim() ? "Send review" : "Mark as reviewed";
  render(send, label, () => [label]);
}

const follow = follower(async (route, isCurrent) => {
  try {
    const [diff, { comments }] = await Promise.all([read(route, READ_LIMIT_MS), read(`/sessions/${shown.id}/comments`)]);
    if (isCurrent()) shown = { route, id: shown.id, diff, comments };
  } catch (error) {
    if (isCurrent()) shown.problem = problemOf(error);
  }
  draw();
});

/** @param {Session} session */
export function drawDiff({ id, status, state: sessionState, head, comments, isTerminated }) {
  const route = `/sessions/${id}/diff?sinceReview=${onlyNew.checked}`;
  if (route !== shown.route) {
    shown = { route, id, comments: [] };
    words.value = sessionStorage.getItem(draftKey()) ?? "";
    draw();
  }
  byId("form", "review-form").hidden = isTerminated && document.activeElement !== words;
  // No event tells of a changed file, so the work of a running agent is read again now and then.
  const tick = sessionState === "running" ? Math.floor(Date.now() / READ_EVERY_MS) : sessionState;
  follow(route, [status, head, comments, reviews, tick]);
  clearTimeout(timer);
  timer = setTimeout(() => {
    if (state.open && state.tab === "diff" && !document.hidden) drawDiff(state.open);
  }, READ_EVERY_MS);
}

async function review() {
  const [id, key] = [shown.id, draftKey()];
  send.disabled = true;
  try {
    const { receipt } = await post(`/sessions/${id}/review`, { text: words.value });
    if (receipt) lastSent.set(id, receipt);
    else showSuccess(`Marked the commits of ${id} as reviewed`);
    sessionStorage.removeItem(key);
    if (shown.id === id) words.value = "";
    reviews += 1;
    update({});
  } catch (error) {
    showError(error);
  }
  send.disabled = false;
}

export function startDiff() {
  onlyNew.addEventListener("change", () => update({}));
  words.addEventListener("input", () => (sessionStorage.setItem(draftKey(), words.value), drawSendButton()));
  byId("form", "review-form").addEventListener("submit", (event) => {
    event.preventDefault();
    review();
  });
}
