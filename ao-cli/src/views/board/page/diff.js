// A session's work, file by file.

/** @import { Session } from "./types.js" */

import { button, el, fill, byId } from "./dom.js";
import { loader } from "./loader.js";
import { state } from "./state.js";
import { counted } from "./labels.js";

/** Files beyond this many lines in all stay folded, and cost nothing until they are opened. */
const UNFOLDED_LINES = 1500;
const LINES_AT_ONCE = 3000;
const READ_EVERY_MS = 5000;

/** @typedef {{kind: string, number: string, text: string}} Line */
/** @typedef {{name: string, lines: Line[]}} File */

/** The files that the person has folded or unfolded. @type {Map<string, boolean>} */
const chosen = new Map();

/** @param {string} diff */
function parse(diff) {
  /** @type {File[]} */
  const files = [];
  /** The next line's number in the new file; null before a file's first hunk. */
  let number = null;
  for (const text of diff.replace(/\n$/, "").split("\n")) {
    const [file, hunk] = [files.at(-1), /^@@ -\S+ \+(\d+)/.exec(text)];
    if (text.startsWith("diff --git ")) {
      files.push({ name: /^.* "?b\/(.*?)"?$/.exec(text)?.[1] ?? text, lines: [] });
      number = null;
    } else if (hunk) {
      number = Number(hunk[1]);
      file?.lines.push({ kind: "hunk", number: "", text });
    } else if (number === null) {
      if (text.startsWith("+++ b/") && file) file.name = text.slice(6).replace(/\t$/, "");
      if (!/^(index|---|\+\+\+) /.test(text)) file?.lines.push({ kind: "hunk", number: "", text });
    } else {
      const kind = { "+": "added", "-": "removed", "\\": "hunk" }[text.charAt(0)] ?? "";
      file?.lines.push({ kind, number: kind && kind !== "added" ? "" : `${number++}`, text });
    }
  }
  return files;
}

/** @param {Line[]} lines */
function lineCounts(lines) {
  const count = (/** @type {string} */ kind) => lines.filter((line) => line.kind === kind).length;
  const [added, removed] = [`+${count("added")}`, `−${count("removed")}`];
  return el("span", "line-counts", el("span", "good", added), el("span", "bad", removed));
}

/**
 * @param {Line[]} lines
 * @returns {HTMLElement[]}
 */
function rows(lines) {
  const first = lines
    .slice(0, LINES_AT_ONCE)
    .map(({ kind, number, text }) => el("div", `line ${kind}`, el("i", "", number), el("span", "", text)));
  const rest = lines.slice(LINES_AT_ONCE);
  if (rest.length === 0) return first;
  const label = `Show more of the other ${counted(rest.length, "line")}`;
  const more = button("button", () => more.replaceWith(...rows(rest)), label);
  return [...first, more];
}

/** @param {{diff: string, problem: {message: string} | null}} reply */
function content({ diff, problem }) {
  const files = parse(diff);
  const caveat = problem ? [el("p", "nothing", `Uncommitted work may be missing: ${problem.message}.`)] : [];
  if (files.length === 0) return problem ? caveat : [el("p", "nothing", "Nothing has changed since its base.")];
  let budget = UNFOLDED_LINES;
  const folds = files.map(({ name, lines }) => {
    const body = el("div", "lines");
    const summary = el("summary", "", el("code", "", name), lineCounts(lines));
    const fold = el("details", "file", summary, body);
    const key = `${state.open?.id} ${name}`;
    fold.open = chosen.get(key) ?? lines.length <= budget;
    if (fold.open) {
      budget -= lines.length;
      fill(body, rows(lines));
    }
    summary.addEventListener("click", () => {
      chosen.set(key, !fold.open);
      if (!body.hasChildNodes()) fill(body, rows(lines));
    });
    return fold;
  });
  const all = lineCounts(files.flatMap((file) => file.lines));
  return [...caveat, el("p", "total", `${counted(files.length, "file")} changed`, all), ...folds];
}

const show = loader(byId("section", "view-diff"), content);
let timer = 0;

/** @param {Session} session */
export function drawDiff({ id, status, state: sessionState }) {
  // No event tells of a changed file, so the work of a live agent is read again now and then.
  const tick = sessionState === "running" ? Math.floor(Date.now() / READ_EVERY_MS) : sessionState;
  show(`/sessions/${id}/diff`, [status, tick]);
  clearTimeout(timer);
  timer = setTimeout(() => {
    if (state.open && state.tab === "diff" && !document.hidden) drawDiff(state.open);
  }, READ_EVERY_MS);
}
