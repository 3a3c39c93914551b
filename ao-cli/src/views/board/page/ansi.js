// Reads a screen as tmux gives it: finished rows, with codes for colours and attributes. tmux is the
// emulator, so nothing here moves a cursor or erases.

/**
 * @typedef {object} Look
 * @property {string} [color]
 * @property {string} [background]
 * @property {string[]} marks Classes, such as `bold`.
 */
/** @typedef {{text: string, look: Look}} Run */

/** @type {Record<number, string>} */
const MARKS = { 1: "bold", 2: "dim", 3: "italic", 4: "underline", 7: "inverse", 8: "concealed", 9: "struck" };
/** @type {Record<number, number[]>} */
const UNDOES = { 22: [1, 2], 23: [3], 24: [4], 27: [7], 28: [8], 29: [9] };

/** What the letters from a backtick on stand for in the line-drawing set. */
const LINES = "◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";
// eslint-disable-next-line no-control-regex
const CODE = /(\x1b\[[\d;:]*m|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x0e\x0f])/;

/** @param {number} index One of the 256. */
function indexed(index) {
  if (index < 16) return `var(--ansi-${index})`;
  const level = (/** @type {number} */ step) => (Math.floor(step) % 6 ? 55 + (Math.floor(step) % 6) * 40 : 0);
  const [cube, grey] = [index - 16, (index - 232) * 10 + 8];
  return `rgb(${index < 232 ? [cube / 36, cube / 6, cube].map(level) : [grey, grey, grey]})`;
}

/**
 * Takes the rest of a `38;5;n` or `38;2;r;g;b` off `numbers`.
 * @param {number[]} numbers
 */
function extended(numbers) {
  return numbers.shift() === 5 ? indexed(numbers.shift() ?? 0) : `rgb(${numbers.splice(0, 3)})`;
}

/**
 * @param {Look} before
 * @param {string} parameters
 */
function changed(before, parameters) {
  let look = { ...before };
  // What follows a colon, such as the shape of an underline, is left out.
  const numbers = parameters.split(";").map((number) => parseInt(number) || 0);
  for (let code; (code = numbers.shift()) !== undefined; ) {
    const [mark, undone] = [MARKS[code], UNDOES[code]?.map((code) => MARKS[code])];
    const [tens, unit] = [Math.floor(code / 10), code % 10];
    const layer = tens === 3 || tens === 9 ? "color" : "background";
    if (code === 0) look = { marks: [] };
    else if (mark) look.marks = [...look.marks, mark];
    else if (undone) look.marks = look.marks.filter((mark) => !undone.includes(mark));
    else if (code === 58) extended(numbers);
    else if (code === 38 || code === 48) look[layer] = extended(numbers);
    else if (code === 39 || code === 49) look[layer] = undefined;
    else if ([3, 4, 9, 10].includes(tens)) look[layer] = indexed(tens < 9 ? unit : unit + 8);
  }
  return look;
}

/**
 * A look lasts from one row into the next.
 * @param {string} screen
 * @returns {Run[][]}
 */
export function runsOf(screen) {
  /** @type {Look} */
  let look = { marks: [] };
  let drawsLines = false;
  const asLines = (/** @type {string} */ text) =>
    text.replace(/[`-~]/g, (letter) => LINES.charAt(letter.charCodeAt(0) - 0x60));
  return screen.split("\n").map((row) =>
    row.split(CODE).flatMap((piece, index) => {
      if (index % 2 === 0) return piece ? [{ text: drawsLines ? asLines(piece) : piece, look }] : [];
      if (piece.length === 1) drawsLines = piece === "\x0e";
      else if (piece[1] === "[") look = changed(look, piece.slice(2, -1));
      return [];
    }),
  );
}
