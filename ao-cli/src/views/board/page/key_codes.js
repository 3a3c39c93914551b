// The bytes that a terminal sends for a key that is not plain text.

/** @type {Record<string, string>} */
const PLAIN = { Enter: "\r", Backspace: "\x7f", Tab: "\t", Escape: "\x1b" };
/** @type {Record<string, string>} */
const LETTERED = { ArrowUp: "A", ArrowDown: "B", ArrowRight: "C", ArrowLeft: "D" };
/** @type {Record<string, number>} */
const NUMBERED = { Home: 1, Insert: 2, Delete: 3, End: 4, PageUp: 5, PageDown: 6 };

/**
 * Null for a key that is the browser's, or that arrives as text.
 * @param {Pick<KeyboardEvent, "key" | "ctrlKey" | "altKey" | "shiftKey" | "metaKey">} press
 */
export function bytesOf({ key, ctrlKey, altKey, shiftKey, metaKey }) {
  const isPaste = (ctrlKey && key.toLowerCase() === "v") || (shiftKey && key === "Insert");
  if (metaKey || isPaste) return null;
  const held = 1 + Number(shiftKey) + 2 * Number(altKey) + 4 * Number(ctrlKey);
  const [plain, letter, number] = [PLAIN[key], LETTERED[key], NUMBERED[key]];
  if (letter) return held > 1 ? `\x1b[1;${held}${letter}` : `\x1b[${letter}`;
  if (number) return held > 1 ? `\x1b[${number};${held}~` : `\x1b[${number}~`;
  if (key === "Tab" && shiftKey) return "\x1b[Z";
  // Agents take Alt-Enter as a new line in their prompt.
  if (plain) return altKey || (key === "Enter" && shiftKey) ? `\x1b${plain}` : plain;
  // With both held it is AltGr, which makes text.
  if (ctrlKey === altKey) return null;
  if (altKey) return /^[a-z\d.]$/i.test(key) ? `\x1b${key}` : null;
  return /^[a-z@[\\^_ ]$/.test(key) ? String.fromCharCode(key.charCodeAt(0) & 0x1f) : null;
}
