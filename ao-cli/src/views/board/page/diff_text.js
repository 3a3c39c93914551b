// Reading a unified diff. The daemon has read the files' names and counts.

/**
 * @typedef {object} Line
 * @property {"added" | "removed" | "same" | "note"} kind A note is a hunk's heading, or other words of git's.
 * @property {string} text
 * @property {number} before Its number in the old file, or that of the next line there.
 * @property {number} after The same in the new file.
 */

/** @type {Record<string, Line["kind"]>} */
const KINDS = { "+": "added", "-": "removed", " ": "same" };

/**
 * Each file's part, in order.
 * @param {string} diff
 */
export function patchesOf(diff) {
  return `\n${diff.replace(/\n$/, "")}`.split("\ndiff --git ").slice(1);
}

/** @param {string} patch */
export function linesOf(patch) {
  /** @type {Line[]} */
  const lines = [];
  let [before, after, isInHunk] = [0, 0, false];
  for (const text of patch.split(/\r?\n/).slice(1)) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    const kind = (isInHunk && KINDS[text.charAt(0)]) || "note";
    if (hunk) [before, after, isInHunk] = [Number(hunk[1]), Number(hunk[2]), true];
    if (text === "GIT binary patch") return [...lines, { kind, text: "A binary file", before, after }];
    if (!isInHunk && /^(index|---|\+\+\+|similarity|rename|(new|deleted) file mode 100644)/.test(text)) continue;
    lines.push({ kind, text: kind === "note" ? text : text.slice(1).replace(/\r$/, ""), before, after });
    if (kind === "same" || kind === "removed") before += 1;
    if (kind === "same" || kind === "added") after += 1;
  }
  return lines;
}

/**
 * A number that changes when the text does.
 * @param {string} text
 */
export function digest(text) {
  let sum = 0;
  for (let at = 0; at < text.length; at += 1) sum = (Math.imul(sum, 31) + text.charCodeAt(at)) | 0;
  return sum;
}
